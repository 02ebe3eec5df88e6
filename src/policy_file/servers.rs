//! `[servers]`.

use super::document::Draft;
use super::reader::Node;
use crate::config::Config;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error};
use crate::inventory::reported_tools;
use crate::model::text::listed;
use crate::model::{ConnectorId, ToolList};
use crate::policy::{Pin, Server, Transport};
use std::collections::BTreeMap;

const KEYS: [&str; 10] =
    ["command", "env", "cwd", "url", "headers", "prefix", "timeout_seconds", "tool_list", "tools", "sections"];

impl Draft<'_> {
    pub fn servers(&mut self, node: Option<&Node>) {
        for (key, node) in self.reader.entries(node) {
            let [command, env, cwd, url, headers, prefix, timeout, tool_list, tools, sections] =
                self.reader.fields(node, KEYS);
            let server = Server {
                transport: self.transport(command, env, cwd, url, headers),
                prefix: self.reader.text(prefix).map(str::to_owned),
                timeout_seconds: self.reader.number(timeout).map(|seconds| seconds.try_into().unwrap_or(u32::MAX)),
            };
            self.reader.keep(key.span(), server.validate());
            let mut setup = ServerSetup::from(server);
            let credentials = setup.conceal();
            if let Some(first) = credentials.first() {
                let pairs =
                    [env, headers].into_iter().flatten().filter_map(|table| table.get_ref().as_table()).flatten();
                let place = pairs
                    .into_iter()
                    .find(|(key, _)| key.get_ref() == first)
                    .map(|(_, value)| value)
                    .or(url)
                    .or(command);
                let warning = Error::input(
                    Code::SecretInFile,
                    format!("the value of {} is written out in the file", listed(&credentials, "and")),
                );
                let fix = "write \"${NAME}\" in its place, and give the value with `permitctl server set --secret` or in the environment";
                self.reader.warn(place.map_or(key.span(), Node::span), warning.hint(fix));
            }
            let Some(id) = self.reader.keep(key.span(), ConnectorId::server(key.get_ref())) else { continue };
            let list = self.tool_list(tool_list);
            let connector = self.server_tools(&id, tools, list.as_ref());
            self.add_connector(key, &id, connector, sections);
            self.proposal.config.put_server(&id, setup);
            if let Some(list) = &list {
                accept_list(&mut self.proposal.config, &id, list);
            }
            self.proposal.lists.extend(list.map(|list| (id, list)));
        }
    }

    fn tool_list(&mut self, node: Option<&Node>) -> Option<ToolList> {
        let list = self.tool_lists.get(self.reader.text(node)?, self.read_list);
        self.reader.keep(node?.span(), list)
    }

    fn transport(
        &mut self,
        command: Option<&Node>,
        env: Option<&Node>,
        cwd: Option<&Node>,
        url: Option<&Node>,
        headers: Option<&Node>,
    ) -> Option<Transport> {
        self.reader.sensitive.extend([command, url].into_iter().flatten().map(Node::span));
        let misplaced = [
            (url.filter(|_| command.is_some()), "a server has a command or a url, not both"),
            (env.or(cwd).filter(|_| command.is_none()), "env and cwd go with a command"),
            (headers.filter(|_| url.is_none()), "headers go with a url"),
        ];
        for (node, cause) in misplaced {
            if let Some(node) = node {
                self.reader.error(node.span(), Error::input(Code::ConflictingKeys, cause).hint("remove this"));
            }
        }
        let (env, headers, cwd) = (self.pairs(env), self.pairs(headers), self.reader.text(cwd).map(str::to_owned));
        if command.is_none() {
            return self.reader.text(url).map(|url| Transport::Http { url: url.to_owned(), headers });
        }
        let words = self
            .reader
            .items(command)
            .iter()
            .filter_map(|word| self.reader.text(Some(word)).map(str::to_owned))
            .collect();
        command?.get_ref().is_array().then_some(Transport::Stdio { command: words, env, cwd })
    }

    fn pairs(&mut self, node: Option<&Node>) -> BTreeMap<String, String> {
        let pairs = self.reader.entries(node).filter_map(|(key, value)| {
            self.reader.sensitive.push(value.span());
            Some((key.get_ref().to_string(), self.reader.text(Some(value))?.to_owned()))
        });
        pairs.collect()
    }
}

/// A saved list holds the accepted definitions, except for a tool that has a pin of its own.
fn accept_list(config: &mut Config, server: &ConnectorId, list: &ToolList) {
    config.inventory.insert(server.clone(), reported_tools(list));
    for tool in list.iter() {
        config.policy.entry_mut(&server.tool(&tool.name)).pin.get_or_insert(Pin::Accepted(tool.digest));
    }
}
