use leptos::prelude::*;
use leptos_meta::Title;
use leptos_router::hooks::use_navigate;
use spillway_study::earlier::{KindPreview, Mapping, Preview, Role};
use spillway_study::results::Label;
use spillway_study::words::{counted, listing};

use crate::api;
use crate::components::*;
use crate::format::study_url;

const MOST_NAMES_SHOWN: usize = 60;

pub fn import_page() -> AnyView {
    let ((upload, set_upload), task) = (url_query("upload"), Task::default());
    let picker = |label, is_folder| {
        file_picker(label, is_folder, task, move |id| async move {
            set_upload.set(Some(id));
            Ok(())
        })
    };
    view! {
        <Title text="Import earlier results" />
        <h1>"Import earlier results"</h1>
        <p>"They become an exploratory study, since they were not registered here. Choose either, or both together:"</p>
        <ul class="notes">
            <li>"A table of cells in CSV or TSV, with " <code>"source, context, similarity, prior"</code> " and an outcome such as " <code>"leak_rate"</code> "."</li>
            <li>"JSON or JSON Lines files of answers, slot reads or labels. You say which fields and parts of their paths are which."</li>
        </ul>
        {actions((picker("Choose files", false), picker("Choose a folder", true)))}
        {move || task.busy.get().then(|| waiting("Sending the files…"))}
        {task.notice()}
        {move || upload.get().map(|id| untrack(|| mapper(id)))}
    }
    .into_any()
}

#[derive(Clone, Copy)]
struct Mapper {
    /// None until the researcher changes the guess.
    edited: RwSignal<Option<Mapping>>,
    preview: Memo<Preview>,
}

impl Mapper {
    fn mapping(self) -> Mapping {
        self.edited.get().unwrap_or_else(|| self.preview.read().mapping.clone())
    }

    fn bind<T: Clone + Send + Sync>(
        self,
        get: impl Fn(&Mapping) -> T + Send + Sync + 'static,
        set: impl Fn(&mut Mapping, T) + Send + Sync + 'static,
    ) -> Bound<T> {
        Bound::new(
            move || get(&self.mapping()),
            move |value| {
                let mut mapping = untrack(|| self.mapping());
                set(&mut mapping, value);
                self.edited.set(Some(mapping));
            },
        )
    }

    /// Redrawn only when that part of the preview changes, so that a field keeps its focus.
    fn part<T: Shared>(
        self,
        part: impl Fn(&Preview) -> T + Send + Sync + 'static,
        show: impl Fn(T) -> AnyView + Send + 'static,
    ) -> AnyView {
        redrawn(move || part(&self.preview.read()), show)
    }
}

fn mapper(upload: String) -> AnyView {
    let (upload, edited) = (StoredValue::new(upload), RwSignal::new(None));
    let (latest, reading) =
        fetched(move || Some(api::preview_results(upload.get_value(), edited.get())));
    let preview = Memo::new(move |last| latest.get().or(last.cloned()).unwrap_or_default());
    let (mapper, is_there) = (
        Mapper { edited, preview },
        Memo::new(move |was| was == Some(&true) || latest.read().is_some()),
    );

    let (title, task, navigate) = (RwSignal::new(String::new()), Task::default(), use_navigate());
    let arrive = Callback::new(move |name: String| {
        navigate(&study_url(&name, "results"), Default::default())
    });
    let import = Callback::new(move |()| {
        let asked = api::import_results(
            upload.get_value(),
            untrack(|| mapper.mapping()),
            title.get_untracked(),
        );
        task.run(async move { asked.await.map(|name| arrive.try_run(name).unwrap_or_default()) });
    });
    let is_off = Signal::derive(move || {
        task.busy.get() || reading.busy.get() || !preview.read().faults.is_empty()
    });
    let form = move || {
        let designs = vec![
            ("false".to_owned(), "Matched".to_owned()),
            ("true".to_owned(), "Stratified".to_owned()),
        ];
        let design = mapper.bind(
            |mapping| mapping.stratified.to_string(),
            |mapping, text| mapping.stratified = text == "true",
        );
        view! {
            {mapper.part(|preview| preview.kinds.len(), move |count| (0..count).map(|index| kind(mapper, index)).collect_view().into_any())}
            {mapper.part(|preview| (preview.labels.clone(), preview.sources.clone()), move |(labels, sources)| names(mapper, labels.into_iter().collect(), sources.into_keys().collect()))}
            {move || preview.with(outcome)}
            <div class="settings">
                {labelled("Title", text_input("Title", "Last spring's sweep", Bound::to(title)))}
                {labelled("Design", select("Design", designs, design))}
            </div>
            {actions(any_button("Import as an exploratory study".into(), true, is_off, import))}
            {move || task.busy.get().then(|| waiting("Computing the statistics…"))}
            {task.notice()}
        }
    };
    let pending =
        move || (reading.busy.get() && !is_there.get()).then(|| waiting("Reading the files…"));
    (pending, reading.notice(), move || is_there.get().then(|| untrack(form))).into_any()
}

fn kind(mapper: Mapper, index: usize) -> AnyView {
    let pattern = mapper.bind(
        move |mapping| mapping.kinds[index].pattern.clone(),
        move |mapping, text| mapping.kinds[index].pattern = text,
    );
    let own = move |preview: &Preview| preview.kinds.get(index).cloned().unwrap_or_default();
    let count = mapper.part(own, |KindPreview { files, example, .. }| match files {
        0 => quiet("No file fits this pattern."),
        _ => quiet(format!("{}, such as {example}", counted(files, "file"))),
    });
    let choices = mapper.part(move |preview| KindPreview { files: 0, ..own(preview) }, move |KindPreview { lists, fields, .. }| {
        let lists = [(String::new(), "Each line, entry or file".to_owned())].into_iter().chain(plain_options(lists));
        let rows = mapper.bind(move |mapping| mapping.kinds[index].rows.clone(), move |mapping, text| mapping.kinds[index].rows = text);
        let fields = fields.into_iter().map(|(path, example)| (path.clone(), format!("{path} = {example}")));
        let fields = Vec::from_iter([(String::new(), "–".to_owned())].into_iter().chain(fields));
        let role = |(role, label): (Role, &str)| {
            let bound = mapper.bind(
                move |mapping| mapping.kinds[index].fields.get(&role).cloned().unwrap_or_default(),
                move |mapping, path: String| {
                    let fields = &mut mapping.kinds[index].fields;
                    _ = if path.is_empty() { fields.remove(&role) } else { fields.insert(role, path) };
                },
            );
            labelled(label, select(&format!("{label}, in kind {}", index + 1), fields.clone(), bound))
        };
        let (answers, reads): (Vec<_>, Vec<_>) = Role::LABELS.into_iter().partition(|(role, _)| *role <= Role::Label);
        let used = reads.iter().filter(|(role, _)| mapper.mapping().kinds[index].fields.contains_key(role)).count();
        view! {
            <div class="settings">
                {labelled("A row is", select(&format!("Rows of kind {}", index + 1), lists.collect(), rows))}
                {answers.into_iter().map(role).collect_view()}
            </div>
            <details class="folded" open=used.gt(&0)>
                <summary>"Slot reads and other numbers"</summary>
                <div class="settings">{reads.into_iter().map(role).collect_view()}</div>
            </details>
        }
        .into_any()
    });
    view! {
        <section class="adding">
            <h2>{format!("Files of kind {}", index + 1)}</h2>
            {labelled("Pattern of their paths: {name} is a part to use, and * one to ignore", text_input(&format!("Pattern of kind {}", index + 1), "", pattern))}
            {count}
            {choices}
        </section>
    }
    .into_any()
}

fn names(mapper: Mapper, labels: Vec<(String, usize)>, sources: Vec<String>) -> AnyView {
    if sources.is_empty() {
        return ().into_any();
    }
    let labels = labels.into_iter().take(MOST_NAMES_SHOWN).map(|(name, count)| {
        let meanings = [(String::new(), "Choose its meaning".to_owned())]
            .into_iter()
            .chain(plain_options(Label::ALL.map(Label::words)));
        let [read, written] = [name.clone(), name.clone()];
        let bound = mapper.bind(
            move |mapping| mapping.labels.get(&read).map_or("", |label| label.words()).to_owned(),
            move |mapping, words| match Label::ALL.into_iter().find(|label| label.words() == words)
            {
                Some(label) => drop(mapping.labels.insert(written.clone(), label)),
                None => drop(mapping.labels.remove(&written)),
            },
        );
        labelled(
            format!("{name} ({})", counted(count, "row")),
            select(&format!("Meaning of {name}"), meanings.collect(), bound),
        )
    });
    let renames = sources.into_iter().take(MOST_NAMES_SHOWN).map(|name| {
        let [read, written] = [name.clone(), name.clone()];
        let bound = mapper.bind(
            move |mapping| mapping.sources.get(&read).cloned().unwrap_or_default(),
            move |mapping, new: String| {
                _ = if new.trim().is_empty() {
                    mapping.sources.remove(&written)
                } else {
                    mapping.sources.insert(written.clone(), new)
                }
            },
        );
        labelled(name.clone(), text_input(&format!("Other name of {name}"), "keep its name", bound))
    });
    let cut_at = mapper.bind(
        |mapping| mapping.cut_at.map(|length| length.to_string()).unwrap_or_default(),
        |mapping, text| mapping.cut_at = text.trim().parse().ok(),
    );
    let body = view! {
        <div class="settings">{labels.collect_view()}{labelled("Completions were cut at, characters", text_input("Completions were cut at", "they are whole", cut_at))}</div>
        {folded("Rename sources".into(), view! { <div class="settings">{renames.collect_view()}</div> }.into_any())}
    };
    section("names", "Labels and names", "", body.into_any())
}

fn outcome(
    Preview { table, unused_files, totals, sample, faults, notes: remarks, .. }: &Preview,
) -> AnyView {
    let faults = (!faults.is_empty()).then(|| {
        notice("bad", "Nothing is imported until these are resolved:", notes(faults.clone()))
    });
    let files = [
        table.as_ref().map(|table| format!("The table of cells is {table}.")),
        (!unused_files.is_empty()).then(|| format!("Not used: {}.", listing(unused_files))),
    ];
    let body = (
        view! { <div role="status">{faults}</div> },
        facts(totals.in_words()),
        notes(remarks.iter().cloned().chain(files.into_iter().flatten()).collect()),
        answer_list("", sample.clone(), true),
    );
    section("preview", "Preview", "", body.into_any())
}
