//! Which variables can be set without changing what a program does.

use super::glob::matches;

/// These change only the language, colour or amount of a program's output.
const HARMLESS: &str = "LANG LANGUAGE LC_* TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE CI \
    DEBUG VERBOSE RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR NODE_ENV PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE \
    PYTHONIOENCODING PYTHONHASHSEED GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS DEBIAN_FRONTEND";

/// The shell itself reads these, or they are likely to be exported already. They are compared in upper case,
/// since zsh has `path` and curl has `http_proxy`.
const SPECIAL: &str = "*PATH *HOME *PWD IFS ENV SHELL* BASH* ZSH* ZDOTDIR PS[0-4] PROMPT* GLOB* HIST* *IGNORE TMP* \
    POSIXLY_CORRECT *NULLCMD OPTIND *RANDOM SECONDS LINENO *UID _ LD_* DYLD_* GIT_* GH_* SSH_* XDG_* NPM_* PIP_* \
    NODE_* PYTHON* PERL* RUBY* RUST* CARGO* DOCKER_* PERMITCTL_* *PROXY *PAGER *EDITOR VISUAL BROWSER LESS* *CONFIG* \
    *OPT *OPTS *OPTIONS *FLAGS";

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|pattern| matches(pattern, name))
}

/// Whether a program may be given this variable, as in `NAME=value program` or `export NAME=value`.
pub fn is_harmless_to_export(name: &str, value: Option<&str>) -> bool {
    is_listed(HARMLESS, name) || (name == "PAGER" || name.ends_with("_PAGER")) && matches!(value, Some("" | "cat"))
}

/// Whether setting it, without exporting it, affects only the line's own `$NAME`.
pub fn is_ordinary(name: &str) -> bool {
    !is_listed(SPECIAL, &name.to_ascii_uppercase())
}
