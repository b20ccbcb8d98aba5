//! The queue of runs, and what each has done.

use anyhow::Result;
use spillway_study::view::{Goal, Placement, RunState, RunView, Trace};
use sqlx::types::Json;

use crate::{Store, now};

const MOST_LISTED: u32 = 20;

/// A run that is queued, or was running when last heard from.
#[derive(sqlx::FromRow)]
pub struct LiveRun {
    pub id: i64,
    pub study: String,
    pub round: u32,
    #[sqlx(json)]
    pub goal: Goal,
    #[sqlx(json)]
    pub state: RunState,
}

impl Store {
    /// None if the study already has a live run.
    pub async fn add_run(
        &self,
        study: &str,
        round: u32,
        goal: &Goal,
        state: &RunState,
    ) -> Result<Option<i64>> {
        let insert = sqlx::query_scalar(
            "INSERT OR IGNORE INTO runs (study, round, goal, state, asked_at, trace) VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
        );
        let asked = insert.bind(study).bind(round).bind(Json(goal)).bind(Json(state)).bind(now());
        Ok(asked.bind(Json(Trace::default())).fetch_all(&self.pool).await?.pop())
    }

    pub async fn placement(&self, study: &str) -> Result<Option<Placement>> {
        Ok(self.each("SELECT placement FROM placements WHERE study = ?", study).await?.pop())
    }

    pub async fn place(&self, study: &str, placement: &Placement) -> Result<()> {
        let replace = sqlx::query("REPLACE INTO placements VALUES (?, ?)");
        replace.bind(study).bind(Json(placement)).execute(&self.pool).await?;
        Ok(())
    }

    /// Oldest first.
    pub async fn live_runs(&self) -> Result<Vec<LiveRun>> {
        let query = sqlx::query_as(
            "SELECT id, study, round, goal, state FROM runs WHERE phase IN ('queued', 'running') ORDER BY id",
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Saves how a live run stands. False if it is to stop, or already has.
    pub async fn report_run(&self, id: i64, state: &RunState, trace: &Trace) -> Result<bool> {
        let update = sqlx::query_scalar(
            "UPDATE runs SET state = ?, trace = ? WHERE id = ? AND phase IN ('queued', 'running') RETURNING NOT cancel_asked",
        );
        let goes_on =
            update.bind(Json(state)).bind(Json(trace)).bind(id).fetch_all(&self.pool).await?;
        if !state.is_live() {
            let touch = sqlx::query(
                "UPDATE studies SET updated_at = ? WHERE name = (SELECT study FROM runs WHERE id = ?)",
            );
            touch.bind(now()).bind(id).execute(&self.pool).await?;
        }
        Ok(goes_on.contains(&true))
    }

    /// For a study whose run has lost its process.
    pub async fn mark_interrupted(&self, study: &str) -> Result<()> {
        let update = sqlx::query(
            "UPDATE runs SET state = json_object('state', 'interrupted', 'stage', state -> 'stage') WHERE study = ? AND phase = 'running'",
        );
        update.bind(study).execute(&self.pool).await?;
        Ok(())
    }

    /// A queued run ends at once, and a running one when it next reports.
    pub async fn ask_to_cancel(&self, study: &str) -> Result<()> {
        let update = sqlx::query(
            "UPDATE runs SET cancel_asked = 1, state = iif(phase = 'queued', ?, state) WHERE study = ? AND phase IN ('queued', 'running')",
        );
        update
            .bind(Json(RunState::Cancelled { stage: None }))
            .bind(study)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The latest few, newest first. Only the first has its grid.
    pub async fn runs(&self, study: &str) -> Result<Vec<RunView>> {
        let query = sqlx::query_scalar(
            "SELECT json_object('id', id, 'round', round, 'goal', json(goal), 'asked_at', asked_at, 'state', json(state),
                'log', json(trace -> 'log'), 'grid', json(iif(id = max(id) OVER (), trace -> 'grid', NULL)),
                'behind', json((SELECT json_group_array(study) FROM runs
                           WHERE r.phase = 'queued' AND id < r.id AND phase IN ('queued', 'running')
                           AND (SELECT count(DISTINCT placement ->> 'executor') FROM placements WHERE study IN (runs.study, r.study)) < 2)))
             FROM runs AS r WHERE study = ? ORDER BY id DESC LIMIT ?",
        );
        let runs = query.bind(study).bind(MOST_LISTED).fetch_all(&self.pool).await?;
        Ok(runs.into_iter().map(|Json(run)| run).collect())
    }
}
