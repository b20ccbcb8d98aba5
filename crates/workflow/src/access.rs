//! Who may do what, and the links that say who someone is.

use std::fmt;

use anyhow::Result;
use itertools::Itertools;
use spillway_study::view::{Link, Role, Visitor};
use spillway_study::{Digest, InputError, require};

use crate::Lab;

const LONGEST_NAME: usize = 60;

/// What a request asks to see or do.
#[derive(Clone, Copy)]
pub enum Need<'a> {
    /// The answer depends on who asks.
    SignIn,
    /// To read its results, and audit its labels.
    Study(&'a str),
    /// To read it, and comment.
    Report(&'a str),
    Researcher,
}

#[derive(Debug)]
pub struct Refused;

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("your link does not open this. It is for reading a report and its studies, commenting and auditing.")
    }
}

impl std::error::Error for Refused {}

pub fn new_token() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

/// Gives it without spaces around it.
pub fn person_name(name: &str) -> Result<String, InputError> {
    let name = name.trim();
    require!(!name.is_empty(), "give a name, since labels and comments keep their author's");
    require!(
        name.chars().count() <= LONGEST_NAME && !name.contains(char::is_control),
        "a name has one line of {LONGEST_NAME} characters at most"
    );
    Ok(name.to_owned())
}

impl Lab {
    pub async fn admit(&self, Visitor { role, .. }: &Visitor, need: Need<'_>) -> Result<()> {
        let is_allowed = role.is_researcher()
            || match need {
                Need::SignIn => true,
                Need::Study(name) => {
                    self.store.reports_on(name).await?.iter().any(|id| role.may_read(id))
                }
                Need::Report(id) => role.may_read(id),
                Need::Researcher => false,
            };
        if is_allowed { Ok(()) } else { Err(Refused.into()) }
    }

    /// Gives the token, which is not kept. With a report, it is a mentor's.
    pub async fn add_link(&self, name: &str, report: Option<&str>, by: &str) -> Result<String> {
        if let Some(id) = report {
            require!(
                !self.store.versions(id).await?.is_empty(),
                "no report `{id}` has been published, so there is nothing for a mentor to read"
            );
        }
        let token = new_token();
        self.store.add_link(&Digest::of(&token), &person_name(name)?, report, by).await?;
        Ok(token)
    }

    /// Those of one report's mentors, or else all. Newest first.
    pub async fn links(&self, report: Option<&str>) -> Result<Vec<Link>> {
        self.store.links(report).await
    }

    pub async fn revoke(&self, link: i64) -> Result<()> {
        self.store.revoke(link).await
    }

    /// Gives how many links there were.
    pub async fn revoke_all_of(&self, name: &str) -> Result<usize> {
        let mut links = self.links(None).await?;
        links.retain(|link| {
            link.revoked_at.is_none() && link.name.eq_ignore_ascii_case(name.trim())
        });
        require!(!links.is_empty(), "nobody named `{name}` has a link that works");
        for link in &links {
            self.revoke(link.id).await?;
        }
        Ok(links.len())
    }

    /// Who holds these tokens, by the first that still works. A mentor's further links count too.
    pub async fn holder(&self, tokens: &[&str]) -> Result<Option<(String, Role)>> {
        let links = self.store.live_links(&Vec::from_iter(tokens.iter().map(Digest::of))).await?;
        Ok(links.first().map(|first| {
            let own = links
                .iter()
                .filter(|link| is_same_mentor(first, link))
                .filter_map(|link| link.report.clone());
            (
                first.name.clone(),
                if first.report.is_some() { Role::Mentor(own.collect()) } else { Role::Researcher },
            )
        }))
    }

    /// The tokens that a browser keeps once it has opened a link: that one, and the same mentor's
    /// that it `held`. None if the link does not work.
    pub async fn open_link<'a>(
        &self,
        token: &'a str,
        held: &[&'a str],
    ) -> Result<Option<Vec<&'a str>>> {
        let link_of = async |token: &str| {
            anyhow::Ok(self.store.live_links(&[Digest::of(&token)]).await?.pop())
        };
        let Some(opened) = link_of(token).await? else { return Ok(None) };
        self.store.note_opened(opened.id).await?;
        let mut kept = vec![token];
        for &token in held {
            kept.extend(
                link_of(token)
                    .await?
                    .is_some_and(|link| is_same_mentor(&opened, &link))
                    .then_some(token),
            );
        }
        Ok(Some(kept.into_iter().unique().collect()))
    }
}

fn is_same_mentor(a: &Link, b: &Link) -> bool {
    a.report.is_some() && b.report.is_some() && a.name.eq_ignore_ascii_case(&b.name)
}
