//! A published version as files.

use std::io::{Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result};
use spillway_analysis::Drawing;
use spillway_report::FIGURES;
use spillway_study::view::ReportView;
use spillway_study::{input_error, require};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::files::write_folder;
use crate::{Download, Lab};

struct Published {
    view: ReportView,
    drawings: Vec<Drawing>,
}

impl Published {
    fn name(&self) -> String {
        format!("{}-v{}", self.view.id, self.view.version.number)
    }

    fn html(&self) -> String {
        spillway_report::html(&self.view.document, &self.view.version, &self.drawings)
    }

    /// Each after its path.
    fn markdown_files(&self) -> impl Iterator<Item = (String, String)> {
        let figures = self.drawings.iter().flat_map(|own| {
            [("svg", own.image()), ("csv", own.csv())]
                .map(|(kind, text)| (format!("{FIGURES}/{}.{kind}", own.id), text))
        });
        [(
            "report.md".to_owned(),
            spillway_report::markdown(&self.view.document, &self.view.version),
        )]
        .into_iter()
        .chain(figures)
    }
}

impl Lab {
    async fn published(&self, id: &str, version: Option<u32>) -> Result<Published> {
        let which = version.map_or("version".to_owned(), |number| format!("version {number}"));
        let view = self
            .report(id, version)
            .await?
            .ok_or(input_error!("no {which} of a report `{id}` has been published"))?;
        Ok(Published { drawings: self.store.drawings(id, view.version.number).await?, view })
    }

    /// `report.html`, the Markdown in `report.zip`, or a figure's file; of that version or else the latest.
    pub async fn report_file(
        &self,
        id: &str,
        version: Option<u32>,
        file: &str,
    ) -> Result<Download> {
        let published = self.published(id, version).await?;
        match file {
            "report.html" => Ok(Download::text(published.name() + ".html", published.html())),
            "report.zip" => {
                let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
                for (path, text) in published.markdown_files() {
                    archive.start_file(
                        format!("{}/{path}", published.name()),
                        SimpleFileOptions::default(),
                    )?;
                    archive.write_all(text.as_bytes())?;
                }
                Ok(Download {
                    name: published.name() + ".zip",
                    bytes: archive.finish()?.into_inner(),
                })
            }
            _ => Download::of_figure(&published.drawings, file),
        }
    }

    /// To one file if the path ends in `.html`, and else as Markdown to a folder. Nothing is replaced.
    pub async fn export_report(&self, id: &str, version: Option<u32>, path: &Path) -> Result<()> {
        let published = self.published(id, version).await?;
        if path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("html")) {
            require!(!path.exists(), "{} already exists; choose another name", path.display());
            return std::fs::write(path, published.html())
                .with_context(|| format!("writing {}", path.display()));
        }
        let write = async |folder: &Path| {
            std::fs::create_dir_all(folder.join(FIGURES))?;
            Ok(published
                .markdown_files()
                .try_for_each(|(path, text)| std::fs::write(folder.join(path), text))?)
        };
        write_folder(path, write).await
    }
}
