//! Findings in the formats that CI systems read.

use crate::model::text::harmless;
use crate::policy_file::{Checked, Finding, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, Event};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(findings: &[&Finding]) -> Value {
    let rules: BTreeSet<_> = findings.iter().map(|finding| finding.code).collect();
    let results = findings.iter().map(|finding| {
        let scheme = if finding.file.starts_with('/') { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(finding.file.trim_start_matches("./"), PATH));
        // In SARIF's plain text, brackets make links and braces make placeholders.
        let text = finding
            .message
            .replace('\\', "\\\\")
            .replace('[', "\\[")
            .replace(']', "\\]")
            .replace('{', "{{")
            .replace('}', "}}");
        let region = json!({ "startLine": finding.line, "startColumn": finding.column });
        json!({
            "ruleId": finding.code,
            "level": finding.severity,
            "message": { "text": text },
            "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } }],
        })
    });
    let rules: Vec<_> = rules.iter().map(|code| json!({ "id": code })).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "permitctl", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

/// A suite for each file, with a case for each test that passed and for each finding.
pub fn junit(files: &[Checked], strict: bool) -> std::io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .write_inner_content(|xml| files.iter().try_for_each(|file| suite(xml, file, strict)))?;
    Ok([xml.into_inner(), b"\n".into()].concat())
}

fn suite(xml: &mut Writer<Vec<u8>>, checked: &Checked, strict: bool) -> std::io::Result<()> {
    let file = harmless(&checked.file);
    let fails = |finding: &Finding| strict || finding.severity == Severity::Error;
    let clean = checked.findings.is_empty().then_some("the file is valid");
    let passed: Vec<&str> =
        checked.tests.iter().filter(|(_, passed)| *passed).map(|(name, _)| name.as_str()).chain(clean).collect();
    let counts =
        [passed.len() + checked.findings.len(), checked.findings.iter().filter(|finding| fails(finding)).count()]
            .map(|count| count.to_string());
    let attributes = [("name", &*file), ("tests", &counts[0]), ("failures", &counts[1])];
    xml.create_element("testsuite").with_attributes(attributes).write_inner_content(|xml| {
        for name in passed {
            xml.create_element("testcase")
                .with_attributes([("classname", &*file), ("name", &harmless(name))])
                .write_empty()?;
        }
        for finding in &checked.findings {
            let (name, message) =
                (format!("{} at {}", finding.code, harmless(&finding.place())), harmless(&finding.message));
            xml.create_element("testcase")
                .with_attributes([("classname", &*file), ("name", &name)])
                .write_inner_content(|xml| {
                    match fails(finding) {
                        true => xml
                            .create_element("failure")
                            .with_attributes([("type", finding.code.as_str()), ("message", &message)]),
                        false => xml.create_element("system-out"),
                    }
                    .write_text_content(quick_xml::events::BytesText::new(&message))
                    .map(drop)
                })?;
        }
        Ok(())
    })?;
    Ok(())
}

/// A workflow command, which GitHub Actions shows on the line that it names.
pub fn github(finding: &Finding) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let file = data(&finding.file).replace(':', "%3A").replace(',', "%2C");
    let Finding { severity, line, column, code, .. } = finding;
    format!("::{severity} file={file},line={line},col={column},title={code}::{}", data(&finding.message))
}
