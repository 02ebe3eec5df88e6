//! What an example supposes to have happened before its call, where a limit or an `after` is involved.

use super::tool_table::ToolTable;
use crate::guard::{Action, RuleSet, Usage, amount_of};
use crate::model::{Decimal, Json, Name, Period};
use crate::policy::{Limit, Rule};
use std::fmt;

/// How many tools are tried for each pattern of an `after`.
const TOOLS_TRIED: usize = 3;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Past<'p> {
    spent: Option<Spent<'p>>,
    /// A tool that ran just under this long ago.
    ran: Option<(Action, Period)>,
}

/// This much was counted against a rule's limit, just under the limit's period ago.
#[derive(Clone, PartialEq)]
struct Spent<'p> {
    name: &'p Name,
    limit: &'p Limit,
    amount: Decimal,
}

impl<'p> Past<'p> {
    /// Nothing, and each run of a tool that sets off one of these rules.
    pub fn with_runs<'r>(rules: impl Iterator<Item = &'r Rule>, table: &ToolTable) -> Vec<Self> {
        let mut all = vec![Self::default()];
        for after in rules.filter_map(|rule| rule.after.as_ref()).take(TOOLS_TRIED) {
            for tool in after.tools.iter().flat_map(|pattern| table.matching(pattern).take(TOOLS_TRIED)) {
                all.push(Self { spent: None, ran: Some((tool.into_owned(), after.within)) });
            }
        }
        all
    }

    /// This past, and the same with so much of a limit used that these arguments would pass it.
    pub fn with_spending(
        &self,
        name: &'p Name,
        limit: Option<&'p Limit>,
        new: Option<&Limit>,
        arguments: &Json,
    ) -> Vec<Self> {
        let mut all = vec![self.clone()];
        if let Some(limit) = limit {
            let just_fits = new.and_then(|new| Some(&new.max - &amount_of(new, arguments).ok()?));
            let just_fits = just_fits.filter(|amount| !amount.is_negative() && *amount < limit.max);
            let amounts = [limit.max.clone()].into_iter().chain(just_fits);
            all.extend(amounts.map(|amount| Self { spent: Some(Spent { name, limit, amount }), ..self.clone() }));
        }
        all
    }

    /// What these rules would see of it.
    pub fn usage(&self, rules: &RuleSet) -> Usage {
        let mut usage = Usage::default();
        for (name, rule) in rules.iter() {
            if let Some((spent, limit)) =
                self.spent.as_ref().filter(|spent| spent.name == name).zip(rule.limit.as_ref())
                && limit.measure() == spent.limit.measure()
                && limit.per >= spent.limit.per
            {
                usage.spent.insert(name.clone(), spent.amount.clone());
            }
            if let Some(((tool, age), after)) = self.ran.as_ref().zip(rule.after.as_ref())
                && after.within >= *age
                && tool.sets_off(rule)
            {
                usage.triggered.insert(name.clone());
            }
        }
        usage
    }
}

/// Empty where nothing is supposed.
impl fmt::Display for Past<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spent = self.spent.iter().map(|Spent { name, limit, amount }| {
            format!("the rule {name} has let through {}", Limit { max: amount.clone(), ..(*limit).clone() })
        });
        let ran = self.ran.iter().map(|(tool, age)| format!("{} ran just under {age} ago", tool.id));
        f.write_str(&spent.chain(ran).collect::<Vec<_>>().join(", and "))
    }
}
