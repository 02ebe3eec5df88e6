//! The policy file: TOML to a policy, with spans, and back.
