//! Gives tokens to brush-parser's grammar, and turns its answer into a tree.
//!
//! The grammar sees each word and redirect as a placeholder that holds the token's index.

use brush_parser::{ParserOptions, SourceSpan, ast};

use super::tree::{Node, Piece, RawRedirect, RawWord, RunsAfter, Simple};
use crate::shell::error::{ParseError, Result};

pub enum Token {
    Keyword(&'static str),
    Operator(&'static str),
    Word(RawWord),
    Redirect(RawRedirect),
    /// A whole `[[ ... ]]` or `(( ... ))`.
    Test(Vec<RawWord>),
}

pub fn parse(tokens: Vec<Token>) -> Result<Node> {
    let word = |text: String| brush_parser::Token::Word(text, SourceSpan::default());
    let operator = |text: &str| brush_parser::Token::Operator(text.to_owned(), SourceSpan::default());
    let mut input = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let placeholder = || word(format!("#{index}"));
        match (token, tokens.get(index + 1)) {
            // Timing a command changes nothing about it.
            (Token::Keyword("time" | "-p"), _) => {}
            (Token::Keyword(keyword), _) => input.push(word((*keyword).to_owned())),
            // Without a line break between them, the grammar takes `( (a) )` for arithmetic and loses the command.
            (Token::Operator("("), Some(Token::Operator("("))) => input.extend([operator("("), operator("\n")]),
            // For this purpose `|&` is a pipe like any other.
            (Token::Operator("|&"), _) => input.push(operator("|")),
            (Token::Operator(text), _) => input.push(operator(text)),
            (Token::Redirect(_), _) => input.extend([operator("<"), placeholder()]),
            (Token::Word(_) | Token::Test(_), _) => input.push(placeholder()),
        }
    }
    let program = brush_parser::parse_tokens(&input, &ParserOptions::default()).map_err(|_| ParseError::Syntax)?;
    let mut builder = Builder { tokens: tokens.into_iter().map(Some).collect() };
    let lists = program.complete_commands.iter().map(|list| builder.list(list));
    lists.collect::<Result<_>>().map(sequence)
}

fn sequence(nodes: Vec<Node>) -> Node {
    <[Node; 1]>::try_from(nodes).map_or_else(Node::Sequence, |[only]| only)
}

struct Builder {
    tokens: Vec<Option<Token>>,
}

impl Builder {
    fn take(&mut self, placeholder: &str) -> Result<Token> {
        let index = placeholder.strip_prefix('#').and_then(|digits| digits.parse::<usize>().ok());
        index.and_then(|index| self.tokens.get_mut(index)?.take()).ok_or(ParseError::Syntax)
    }

    fn word(&mut self, placeholder: &ast::Word) -> Result<RawWord> {
        match self.take(&placeholder.value)? {
            Token::Word(word) => Ok(word),
            _ => Err(ParseError::Syntax),
        }
    }

    fn redirect(&mut self, redirect: &ast::IoRedirect) -> Result<RawRedirect> {
        if let ast::IoRedirect::File(_, _, ast::IoFileRedirectTarget::Filename(placeholder)) = redirect
            && let Token::Redirect(redirect) = self.take(&placeholder.value)?
        {
            return Ok(redirect);
        }
        Err(ParseError::Syntax)
    }

    fn list(&mut self, list: &ast::CompoundList) -> Result<Node> {
        let items = list.0.iter().map(|ast::CompoundListItem(chain, separator)| {
            let node = self.chain(chain)?;
            Ok(if matches!(separator, ast::SeparatorOperator::Async) { Node::Subshell(node.into()) } else { node })
        });
        items.collect::<Result<_>>().map(sequence)
    }

    fn chain(&mut self, chain: &ast::AndOrList) -> Result<Node> {
        let first = self.pipeline(&chain.first)?;
        let others = chain.additional.iter().map(|link| match link {
            ast::AndOr::And(pipeline) => Ok((RunsAfter::Success, self.pipeline(pipeline)?)),
            ast::AndOr::Or(pipeline) => Ok((RunsAfter::Failure, self.pipeline(pipeline)?)),
        });
        let others = others.collect::<Result<Vec<_>>>()?;
        Ok(if others.is_empty() { first } else { Node::AndOr(first.into(), others) })
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) -> Result<Node> {
        let stages = pipeline.seq.iter().map(|command| self.command(command)).collect::<Result<Vec<_>>>()?;
        let node = if stages.len() > 1 { Node::Pipeline(stages) } else { sequence(stages) };
        Ok(if pipeline.bang { Node::Not(node.into()) } else { node })
    }

    fn command(&mut self, command: &ast::Command) -> Result<Node> {
        match command {
            ast::Command::Simple(simple) => self.simple(simple),
            ast::Command::Compound(compound, redirects) => self.redirected(compound, redirects.as_ref()),
            ast::Command::Function(ast::FunctionDefinition { fname, body }) => {
                let name = self.word(fname)?.bare().ok_or(ParseError::Syntax)?.to_owned();
                Ok(Node::Function { name, body: self.redirected(&body.0, body.1.as_ref())?.into() })
            }
            ast::Command::ExtendedTest(..) => Err(ParseError::Syntax),
        }
    }

    fn simple(&mut self, command: &ast::SimpleCommand) -> Result<Node> {
        let name = command.word_or_name.clone().map(ast::CommandPrefixOrSuffixItem::Word);
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
        let (mut simple, mut test) = (Simple::default(), None);
        for item in prefix.chain(&name).chain(suffix) {
            match item {
                ast::CommandPrefixOrSuffixItem::IoRedirect(redirect) => simple.redirects.push(self.redirect(redirect)?),
                ast::CommandPrefixOrSuffixItem::Word(placeholder) => match self.take(&placeholder.value)? {
                    Token::Word(word) if test.is_none() => simple.words.push(word),
                    Token::Test(words) if test.is_none() => test = Some(Node::Test(words)),
                    _ => return Err(ParseError::Syntax),
                },
                _ => return Err(ParseError::Syntax),
            }
        }
        Ok(match test {
            Some(test) => Node::Redirected(test.into(), simple.redirects),
            None => Node::Simple(simple),
        })
    }

    fn redirected(&mut self, compound: &ast::CompoundCommand, redirects: Option<&ast::RedirectList>) -> Result<Node> {
        let node = self.compound(compound)?;
        let Some(redirects) = redirects else { return Ok(node) };
        let redirects = redirects.0.iter().map(|redirect| self.redirect(redirect)).collect::<Result<_>>()?;
        Ok(Node::Redirected(node.into(), redirects))
    }

    fn compound(&mut self, compound: &ast::CompoundCommand) -> Result<Node> {
        use ast::CompoundCommand::*;
        Ok(match compound {
            BraceGroup(group) => self.list(&group.list)?,
            Subshell(subshell) => Node::Subshell(self.list(&subshell.list)?.into()),
            WhileClause(clause) | UntilClause(clause) => {
                Node::Loop(Node::Branches(vec![self.list(&clause.0)?, self.list(&clause.1.list)?]).into())
            }
            ForClause(clause) => self.for_loop(clause)?,
            IfClause(clause) => {
                let elses =
                    clause.elses.iter().flatten().flat_map(|branch| branch.condition.iter().chain([&branch.body]));
                let lists = [&clause.condition, &clause.then].into_iter().chain(elses);
                Node::Branches(lists.map(|list| self.list(list)).collect::<Result<_>>()?)
            }
            CaseClause(clause) => {
                let mut branches = vec![Node::Test(vec![self.word(&clause.value)?])];
                for case in &clause.cases {
                    branches.push(Node::Test(case.patterns.iter().map(|word| self.word(word)).collect::<Result<_>>()?));
                    branches.extend(case.cmd.as_ref().map(|list| self.list(list)).transpose()?);
                }
                Node::Branches(branches)
            }
            // The lexer gives the grammar no tokens that could form these.
            Arithmetic(_) | ArithmeticForClause(_) | Coprocess(_) => return Err(ParseError::Syntax),
        })
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand) -> Result<Node> {
        let body = self.list(&clause.body.list)?;
        let name = match self.take(&clause.variable_name)? {
            Token::Word(name) => name.bare().ok_or(ParseError::Syntax)?.to_owned(),
            Token::Test(header) => return Ok(Node::Loop(Node::Branches(vec![Node::Test(header), body]).into())),
            _ => return Err(ParseError::Syntax),
        };
        let values = match &clause.values {
            Some(values) => values.iter().map(|value| self.word(value)).collect::<Result<_>>()?,
            None => {
                let arguments = Piece::Opaque { inside: Vec::new(), one_word: false };
                vec![RawWord { source: "\"$@\"".to_owned(), pieces: vec![arguments] }]
            }
        };
        Ok(Node::For { name, values, body: body.into() })
    }
}
