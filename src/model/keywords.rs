//! The fixed words of the product. Where order means something, variants go from strict to loose, or low to high.

keyword! {
    /// Ordered from strictest, so the stricter of two is their `min`.
    State, "state", UnknownState { Off = "off", Ask = "ask", Allow = "allow" }
}

keyword! {
    Level, "level", UnknownLevel { Read = "read", Write = "write", Critical = "critical" }
}

keyword! {
    /// Where a tool is listed: under its level, or with those that have none yet.
    Section, "level", UnknownLevel {
        Read = "read", Write = "write", Critical = "critical", Unclassified = "unclassified",
    }
}

keyword! {
    Autonomy, "autonomy", UnknownAutonomy { Draft = "draft", Signature = "signature", Autonomous = "autonomous" }
}

keyword! {
    Role, "role", UnknownRole { Viewer = "viewer", Editor = "editor", Owner = "owner" }
}

keyword! {
    /// The lowest role that may sign.
    Signer, "signer", UnknownSigner { Editor = "editor", Owner = "owner" }
}

keyword! {
    Mode, "mode", UnknownMode { ReadOnly = "read-only", Changes = "changes", Custom = "custom" }
}

keyword! {
    /// What the guard answers, from the strictest to `execute`.
    Ruling, "decision", UnknownDecision {
        Refuse = "refuse", PermissionRequired = "permission_required", Ask = "ask", Execute = "execute",
    }
}

keyword! {
    Step, "step", UnknownStep {
        Paused = "paused", Protected = "protected", Forbidden = "forbidden", Permission = "permission", Wall = "wall", Declined = "declined", Signed = "signed",
        SafeVerb = "safe_verb", Autonomous = "autonomous", Signature = "signature", NotRecorded = "not_recorded",
        Rule = "rule", Limit = "limit",
    }
}

impl Level {
    pub fn default_state(self) -> State {
        match self {
            Self::Read => State::Allow,
            Self::Write | Self::Critical => State::Ask,
        }
    }
}

impl Section {
    pub fn of(level: Option<Level>) -> Self {
        match level {
            Some(Level::Read) => Self::Read,
            Some(Level::Write) => Self::Write,
            Some(Level::Critical) => Self::Critical,
            None => Self::Unclassified,
        }
    }

    pub fn level(self) -> Option<Level> {
        Level::ALL.iter().copied().find(|level| Self::of(Some(*level)) == self)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Read => "Read only",
            Self::Write => "Write and edit",
            Self::Critical => "Critical actions",
            Self::Unclassified => "Unclassified",
        }
    }

    /// The states that can be given to the whole section at once.
    pub fn buttons(self) -> &'static [State] {
        match self {
            Self::Read => &[State::Allow, State::Ask],
            Self::Write | Self::Unclassified => &[State::Ask, State::Off],
            Self::Critical => &[State::Ask],
        }
    }
}

impl Signer {
    pub fn admits(self, role: Role) -> bool {
        match self {
            Self::Editor => role >= Role::Editor,
            Self::Owner => role == Role::Owner,
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Editor => "an owner or editor",
            Self::Owner => "an owner",
        }
    }
}

impl Mode {
    pub fn title(self) -> &'static str {
        match self {
            Self::ReadOnly => "Read-only",
            Self::Changes => "Can make changes",
            Self::Custom => "Custom",
        }
    }
}
