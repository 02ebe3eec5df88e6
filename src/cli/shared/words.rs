//! Arguments that are one of a few fixed words.

use crate::error::{Error, Result};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use std::marker::PhantomData;
use std::str::FromStr;

/// Parses a keyword with its own `FromStr`, while help and completions list the words.
#[derive(Clone)]
pub struct Words<T>(&'static [&'static str], PhantomData<T>);

pub fn words<T>(offered: &'static [&'static str]) -> Words<T> {
    Words(offered, PhantomData)
}

impl<T: FromStr<Err = Error> + Clone + Send + Sync + 'static> TypedValueParser for Words<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<T, clap::Error> {
        StringValueParser::new().try_map(|text| text.parse::<T>()).parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}
