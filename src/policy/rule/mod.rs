//! Rules, which give a state to some calls of a tool. The guard evaluates them.

mod command;
mod decode;
mod definition;
mod encode;
mod glob;
mod host;
mod matcher;
mod path;
mod pattern_list;
mod reader;
mod regex;
mod schema;
mod selector;

pub use command::CommandPattern;
pub use definition::{After, Clause, Limit, Rule};
pub use glob::Glob;
pub use host::{EmailPattern, HostPattern, normal_host};
pub use matcher::{Condition, Matcher, Scalar};
pub use path::{Anchor, PathPattern};
pub use pattern_list::{PatternList, Side, TextPattern};
pub use reader::Fault;
pub use regex::Regex;
pub use selector::{Selected, Selector, fold_case};
