//! `scopes`.

use super::shared::{Context, Done, Exit, or_blank};
use crate::model::Role;
use crate::policy::Scope;

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    can_make_changes: bool,
    lowest_role: Option<Role>,
    #[serde(flatten)]
    scope: Scope,
}

pub fn run(cx: &mut Context) -> Done {
    let scopes = cx.config()?.policy.all_scopes().into_iter();
    let rows = scopes.map(|scope| Row {
        can_make_changes: scope.spec.can_make_changes(),
        lowest_role: scope.lowest_role(),
        scope,
    });
    cx.out.list(
        rows,
        &["Scope", "Label", "Kind", "Tier", "Area", "From role"],
        |Row { scope: Scope { name, spec }, lowest_role, .. }| {
            vec![
                name.to_string(),
                spec.label.clone(),
                spec.kind.to_string(),
                spec.tier.to_string(),
                or_blank(spec.area),
                or_blank(*lowest_role),
            ]
        },
    );
    Ok(Exit::Done)
}
