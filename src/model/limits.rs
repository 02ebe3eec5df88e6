//! The stated limits. Past one comes a quick refusal.

pub const FILE_BYTES: usize = 64 << 20;
pub const TOOL_LISTS_BYTES: usize = 256 << 20;
/// Keys, values, punctuation, comments, line ends and runs of spaces. 100,000 tools with four fields each have 3.5 million.
pub const TOML_TOKENS: usize = 6_000_000;
pub const FINDINGS: usize = 100_000;
pub const TOOLS: usize = 100_000;
pub const NAME_BYTES: usize = 256;
pub const MESSAGE_BYTES: usize = 64 << 20;
pub const SIGNATURE_ARGUMENT_BYTES: usize = 4 << 20;
pub const NESTING: usize = 128;
pub const BATCH_LINE_BYTES: usize = 64 << 10;
pub const INCLUDED_FILES: usize = 100;
pub const PATTERN_BYTES: usize = 1_000;
pub const SQL_BYTES: usize = 256 << 10;
pub const SQL_TOKENS: usize = 10_000;
pub const NOTE_BYTES: usize = 2_000;
pub const PENDING_PER_CALLER: u32 = 100;
pub const SAVES_PER_MINUTE: usize = 30;

pub fn check_tool_count(count: usize) -> crate::error::Result<()> {
    if count > TOOLS {
        let message = format!("{count} tools are more than the limit of {TOOLS} in a project");
        return Err(crate::error::Error::input(crate::error::Code::TooManyTools, message)
            .hint("split them over several projects"));
    }
    Ok(())
}
