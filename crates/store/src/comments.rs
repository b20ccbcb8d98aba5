//! Comments on reports, in threads.

use anyhow::Result;
use spillway_study::require;
use spillway_study::view::{Remark, Thread};
use sqlx::types::Json;

use crate::{Store, now};

impl Store {
    /// Oldest first.
    pub async fn threads(&self, report: &str, reader: &str) -> Result<Vec<Thread>> {
        let query = sqlx::query_scalar(
            "SELECT json_object('id', t.id, 'anchor', json(anchor), 'quote', quote, 'version', version, 'resolved_by', resolved_by,
                'comments', json_group_array(json_object('id', c.id, 'author', author, 'text', text, 'written_at', written_at,
                    'is_unread', json(iif(author != ?2 AND c.id > coalesce(last, 0), 'true', 'false'))) ORDER BY c.id))
             FROM threads AS t JOIN comments AS c ON thread = t.id LEFT JOIN comments_seen AS s ON s.report = ?1 AND reader = ?2
             WHERE t.report = ?1 GROUP BY t.id ORDER BY t.id",
        );
        let threads = query.bind(report).bind(reader).fetch_all(&self.pool).await?;
        Ok(threads.into_iter().map(|Json(thread)| thread).collect())
    }

    /// A reply opens its thread again, or nobody would see it.
    pub async fn remark(&self, report: &str, by: &str, remark: &Remark) -> Result<()> {
        let mut transaction = self.write().await?;
        let (thread, text, is_resolved) = match remark {
            Remark::Seen(last) => {
                let update = sqlx::query(
                    "INSERT INTO comments_seen VALUES (?, ?, min(?, (SELECT coalesce(max(id), 0) FROM comments)))
                     ON CONFLICT DO UPDATE SET last = max(last, excluded.last)",
                );
                update.bind(report).bind(by).bind(last).execute(&mut *transaction).await?;
                return Ok(transaction.commit().await?);
            }
            Remark::Begin { anchor, quote, version, text } => {
                let insert = sqlx::query_scalar(
                    "INSERT INTO threads (report, version, anchor, quote) VALUES (?, ?, ?, ?) RETURNING id",
                );
                let insert = insert.bind(report).bind(version).bind(Json(anchor)).bind(quote);
                (insert.fetch_one(&mut *transaction).await?, Some(text), false)
            }
            Remark::Reply { thread, text } => (*thread, Some(text), false),
            Remark::Resolve { thread, is_resolved } => (*thread, None, *is_resolved),
        };
        let update = sqlx::query("UPDATE threads SET resolved_by = ? WHERE id = ? AND report = ?");
        let update = update.bind(is_resolved.then_some(by)).bind(thread).bind(report);
        require!(
            update.execute(&mut *transaction).await?.rows_affected() == 1,
            "this report has no such thread"
        );
        if let Some(text) = text {
            let insert = sqlx::query(
                "INSERT INTO comments (thread, author, text, written_at) VALUES (?, ?, ?, ?)",
            );
            insert
                .bind(thread)
                .bind(by)
                .bind(text.trim())
                .bind(now())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}
