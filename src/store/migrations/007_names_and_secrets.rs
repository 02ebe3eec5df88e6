//! Gives each stored name the key under which it is now compared, and stores the secrets that are now recognised.
//!
//! Two names that differed only in encoding or in invisible characters become one. Neither may be lost, so the one
//! whose key changes gets a suffix, as in `josé (2)`.

use crate::config::Config;
use crate::error::Result;
use crate::model::ConnectorId;
use crate::model::Name;
use crate::model::text::without_invisible;
use crate::store::policy_save::ConnectorBody;
use crate::store::values::{Json, json};
use rusqlite::{Connection, named_params};

pub fn migrate(db: &Connection) -> Result<()> {
    for table in ["projects", "people", "connections"] {
        rekey(db, table, "''")?;
    }
    for Renamed { place, old, new } in rekey(db, "parts", "project || ':' || kind")? {
        let (project, kind) = place.split_once(':').unwrap_or_default();
        let (is_server, [old_key, new_key]) =
            (old.key.starts_with("mcp:"), [&old.key, new.key()].map(|key| key.trim_start_matches("mcp:")));
        if kind == "agent" {
            db.execute("UPDATE links SET agent = ?3 WHERE project = ?1 AND agent = ?2", (project, &old.name, &new))?;
        } else if kind == "connector" {
            let columns: &[_] = match is_server {
                true => {
                    &[("tools", "connector", "served"), ("definitions", "server", "1"), ("wire_names", "server", "1")]
                }
                false => &[("tools", "connector", "NOT served"), ("tools", "like_connector", "1")],
            };
            for (table, column, only) in columns {
                let sql = format!(
                    "UPDATE OR IGNORE {table} SET {column} = ?3 WHERE project = ?1 AND {column} = ?2 AND {only}"
                );
                db.execute(&sql, (project, old_key, new_key))?;
            }
        }
    }
    for Renamed { place, old, new } in rekey(db, "tools", "project || ':' || served || ':' || connector")? {
        follow_tool(db, &place, &old, &new)?;
    }
    let grants = rows::<(i64, String)>(db, "SELECT rowid, scopes FROM grants", |row| row.try_into())?;
    for (id, scopes) in grants.into_iter().filter(|(_, scopes)| !scopes.is_ascii()) {
        let keys: Vec<_> = scopes.lines().map(|scope| name(scope).key().to_owned()).collect();
        db.execute("UPDATE grants SET scopes = ?2 WHERE rowid = ?1", (id, keys.join("\n")))?;
    }
    conceal_secrets(db)
}

struct Renamed {
    /// The value of the expression within which a key is unique.
    place: String,
    old: Stored,
    new: Name,
}

struct Stored {
    key: String,
    name: String,
}

fn name(stored: &str) -> Name {
    Name::fixed(without_invisible(stored).trim())
}

fn rows<T>(db: &Connection, sql: &str, read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
    Ok(db.prepare(sql)?.query_map([], read)?.collect::<rusqlite::Result<_>>()?)
}

/// `place` is an SQL expression, within whose values a key is unique.
fn rekey(db: &Connection, table: &str, place: &str) -> Result<Vec<Renamed>> {
    // Only a name outside ASCII can have another key now. A removed project's key starts with a line break, and stays.
    let sql = format!("SELECT {place}, key, name FROM {table} WHERE name GLOB '*[^ -~]*' AND unicode(key) != 10");
    let found = rows(db, &sql, |row| Ok((row.get::<_, String>(0)?, Stored { key: row.get(1)?, name: row.get(2)? })))?;
    let update = format!("UPDATE OR IGNORE {table} SET key = ?3, name = ?4 WHERE {place} = ?1 AND key = ?2");
    let mut renamed = Vec::new();
    for (place, old) in found.into_iter().filter(|(_, old)| name(&old.name).key() != old.key) {
        let (mut new, mut number) = (name(&old.name), 1);
        while db.execute(&update, (&place, &old.key, new.key(), &new))? == 0 {
            number += 1;
            new = name(&format!("{} ({number})", old.name));
        }
        renamed.push(Renamed { place, old, new });
    }
    Ok(renamed)
}

fn follow_tool(db: &Connection, place: &str, old: &Stored, new: &Name) -> Result<()> {
    let keys = named_params! { ":place": place, ":old": old.key, ":new": new.key() };
    for table in ["definitions", "wire_names"] {
        let sql =
            format!("UPDATE OR IGNORE {table} SET key = :new WHERE project || ':1:' || server = :place AND key = :old");
        db.execute(&sql, keys)?;
    }
    db.execute(
        "UPDATE tools SET like_key = :new WHERE project || ':0:' || like_connector = :place AND like_key = :old",
        keys,
    )?;
    // If another tool has kept the name, calls in both spellings now reach that one, so it takes the stricter state.
    let in_place = "project || ':' || served || ':' || connector = :place";
    let sql = format!(
        "UPDATE tools SET (state, by_hand) = (suffixed.state, suffixed.by_hand)
         FROM (SELECT state, by_hand FROM tools WHERE {in_place} AND key = :new) AS suffixed
         WHERE {in_place} AND key = :kept AND (suffixed.state = 'off' OR (suffixed.state = 'ask' AND tools.state IS NOT 'off'))"
    );
    db.execute(&sql, named_params! { ":place": place, ":new": new.key(), ":kept": name(&old.name).key() })?;
    Ok(())
}

fn conceal_secrets(db: &Connection) -> Result<()> {
    let sql = "SELECT project, key, body FROM parts WHERE kind = 'connector'";
    for (project, key, body) in
        rows(db, sql, |row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?, json::<ConnectorBody>(row, 2)?)))?
    {
        // The row is rewritten by its key, so any server's name will do here.
        let (mut config, id) = (Config::default(), ConnectorId::server("server")?);
        body.add_to(&mut config, id.clone());
        if let Ok(setup) = config.server(&id) {
            config.put_server(&id, setup);
            let sql = "UPDATE parts SET body = ?3 WHERE project = ?1 AND kind = 'connector' AND key = ?2";
            db.execute(sql, (project, key, Json(ConnectorBody::of(&config, &id))))?;
        }
    }
    Ok(())
}
