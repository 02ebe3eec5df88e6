//! The code of each error and finding. Scripts match on the text, so a released one never changes.

use std::fmt;

macro_rules! codes {
    ($($variant:ident = $text:literal),+ $(,)?) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code { $($variant),+ }

        impl Code {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }
    };
}

codes! {
    AgentInUse = "agent_in_use", AlreadyExists = "already_exists", AmbiguousProject = "ambiguous_project",
    AmbiguousToken = "ambiguous_token", AmbiguousTool = "ambiguous_tool", Approved = "approved",
    AutonomousUnclassified = "autonomous_unclassified", BadLines = "bad_lines", Baseline = "baseline", BodyTooLarge = "body_too_large",
    BuiltIn = "built_in", Busy = "busy", ButtonRule = "button_rule", CannotListen = "cannot_listen",
    CannotWrite = "cannot_write", CodeRequired = "code_required", ConflictingInput = "conflicting_input",
    ConflictingKeys = "conflicting_keys", CriticalAlone = "critical_alone", Declined = "declined",
    DefinitionChanged = "definition_changed", Disconnected = "disconnected", Duplicate = "duplicate",
    EmptyList = "empty_list", Expired = "expired", Failed = "failed", FieldType = "field_type",
    ForeignForm = "foreign_form", GitFailed = "git_failed",
    IncludeCycle = "include_cycle", InsecureListen = "insecure_listen", InvalidArguments = "invalid_arguments",
    InvalidClientConfig = "invalid_client_config", InvalidDigest = "invalid_digest", InvalidHead = "invalid_head",
    InvalidHookInput = "invalid_hook_input",
    InvalidJson = "invalid_json", InvalidLike = "invalid_like", InvalidLine = "invalid_line",
    InvalidName = "invalid_name", InvalidPolicy = "invalid_policy", InvalidRule = "invalid_rule", InvalidServer = "invalid_server",
    InvalidSetting = "invalid_setting", InvalidTime = "invalid_time", InvalidToolList = "invalid_tool_list",
    LastOwner = "last_owner", LoginFailed = "login_failed", MissingConnection = "missing_connection",
    MissingKey = "missing_key", MissingLevel = "missing_level", MissingSecret = "missing_secret",
    MissingVersion = "missing_version", NamedByRule = "named_by_rule", NoEffect = "no_effect", NoProject = "no_project",
    NoRandomness = "no_randomness", NoStore = "no_store", NoTerminal = "no_terminal", NotAMember = "not_a_member",
    NotASignature = "not_a_signature", NotASigner = "not_a_signer", NotAStore = "not_a_store",
    NotATool = "not_a_tool", NotAnEditor = "not_an_editor", NotConfirmed = "not_confirmed",
    NotEnrolled = "not_enrolled", NotEnrolling = "not_enrolling", NotInGateway = "not_in_gateway",
    NotUtf8 = "not_utf8", NotYourConnection = "not_your_connection", NotifyFailed = "notify_failed",
    OutputFailed = "output_failed", OwnerOnly = "owner_only", PageFailed = "page_failed",
    PasswordsDiffer = "passwords_differ", Pending = "pending", PlanChanged = "plan_changed",
    RateLimited = "rate_limited", Refused = "refused", RepeatedKey = "repeated_key", RiskyAllow = "risky_allow",
    ScopeNotHeld = "scope_not_held", SecretInFile = "secret_in_file", ServerFailed = "server_failed",
    ServerInUse = "server_in_use", ServerTimeout = "server_timeout", ServerUnreachable = "server_unreachable",
    SetByHand = "set_by_hand", SignedOut = "signed_out", Stopping = "stopping", StoreDamaged = "store_damaged",
    StoreFailed = "store_failed", StoreFull = "store_full", StoreLocked = "store_locked",
    StoreReplaced = "store_replaced", StoreTooNew = "store_too_new", StoreUnwritable = "store_unwritable",
    Syntax = "syntax", TestFailed = "test_failed", TestMatchesNothing = "test_matches_nothing",
    TokenClosed = "token_closed", TooDeep = "too_deep", TooLarge = "too_large", TooManyPending = "too_many_pending",
    TooManyTools = "too_many_tools", TooManyTries = "too_many_tries", TooSlow = "too_slow",
    UnknownAgent = "unknown_agent", UnknownArea = "unknown_area", UnknownAutonomy = "unknown_autonomy",
    UnknownClient = "unknown_client", UnknownConnection = "unknown_connection",
    UnknownConnector = "unknown_connector", UnknownDecision = "unknown_decision", UnknownEvent = "unknown_event",
    UnknownField = "unknown_field", UnknownForbids = "unknown_forbids", UnknownFormat = "unknown_format", UnknownInvitation = "unknown_invitation",
    UnknownKey = "unknown_key", UnknownKind = "unknown_kind", UnknownLevel = "unknown_level",
    UnknownMode = "unknown_mode", UnknownOutcome = "unknown_outcome", UnknownPage = "unknown_page",
    UnknownPerson = "unknown_person", UnknownProject = "unknown_project", UnknownRole = "unknown_role",
    UnknownRule = "unknown_rule", UnknownScope = "unknown_scope", UnknownServer = "unknown_server", UnknownSeverity = "unknown_severity",
    UnknownSigner = "unknown_signer", UnknownSource = "unknown_source", UnknownState = "unknown_state",
    UnknownStatus = "unknown_status", UnknownStep = "unknown_step", UnknownTier = "unknown_tier",
    UnknownToken = "unknown_token", UnknownTool = "unknown_tool", UnknownVersion = "unknown_version",
    UnreadableFile = "unreadable_file", UnverifiedTool = "unverified_tool", UnwritableFile = "unwritable_file",
    Usage = "usage", Used = "used", WeakPassword = "weak_password", WrongCode = "wrong_code",
    WrongHost = "wrong_host", WrongSignIn = "wrong_sign_in", WrongType = "wrong_type",
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl serde::Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
