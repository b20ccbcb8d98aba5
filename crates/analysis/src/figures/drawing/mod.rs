//! A figure as data, from which its plots, its image and its table are all made.

mod image;
mod interactive;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use spillway_study::sheet::{Field, to_csv};
use spillway_study::view::{Figure, Key, Plot};

pub const BLUE: &str = "#2f8fcf";
pub const GREY: &str = "#8a939e";
pub const ORANGE: &str = "#d55e00";
pub const GREEN: &str = "#009e73";
/// Of a tile at the low end of its scale, so that it differs from a missing one.
const FAINTEST: f64 = 0.14;
const LONGEST_TICK: usize = 34;
/// More categories than this go without their names.
const MOST_NAMED: usize = 120;
/// Pixels for a letter of a tick, and for a category along an axis.
const LETTER: f64 = 6.2;
const CATEGORY: usize = 12;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Drawing {
    pub id: String,
    pub title: String,
    pub caption: String,
    pub charts: Vec<Chart>,
    pub is_supporting: bool,
    /// Which results it shows, for when it is seen apart from its page.
    pub origin: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Chart {
    pub heading: String,
    /// Across and up. Bars and whiskers run across if the second has categories.
    pub axes: [Axis; 2],
    pub series: Vec<Series>,
    pub guides: Vec<Guide>,
    /// What the shade of a tile stands for.
    pub shade: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Axis {
    pub title: String,
    /// They lie at 0, 1, 2 and so on, from the left or the top.
    pub categories: Vec<String>,
    /// By default, that of the marks.
    pub range: Option<[f64; 2]>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Series {
    /// For the legend, which leaves out an empty one.
    pub label: String,
    pub colour: String,
    pub shape: Shape,
    pub marks: Vec<Mark>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// With its size in pixels.
    Point(Symbol, f64),
    /// Points joined in their order.
    Line(Symbol),
    /// With its width along its axis.
    Bar(f64),
    Tile,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Symbol {
    Circle,
    Square,
    Diamond,
    Up,
    Down,
    Cross,
    Ring,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mark {
    /// Its first line names it, and any other is shown only on hovering.
    pub name: String,
    pub at: [f64; 2],
    pub whisker: Option<[f64; 2]>,
    /// Where a bar starts, or a tile's value.
    pub extra: f64,
    /// The page of the study that it leads to.
    pub link: String,
    /// The places of the cells that a lasso around it takes.
    pub cells: Vec<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Guide {
    /// Between two values across.
    Shade([f64; 2]),
    /// At a value of that axis.
    Rule { axis: usize, at: f64, label: String, is_dashed: bool },
    /// Across and up.
    Outline([f64; 2], [f64; 2]),
}

impl Guide {
    pub fn rule(axis: usize, at: f64) -> Self {
        Self::Rule { axis, at, label: String::new(), is_dashed: false }
    }

    pub fn dashed(axis: usize, at: f64, label: &str) -> Self {
        Self::Rule { axis, at, label: label.to_owned(), is_dashed: true }
    }
}

impl Axis {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn of(categories: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            categories: categories.into_iter().map(|name| name.to_string()).collect(),
            ..Self::default()
        }
    }

    /// Its categories, as far as there is room for them.
    fn names(&self) -> Vec<String> {
        let named = self.categories.iter().filter(|_| self.categories.len() <= MOST_NAMED);
        named.map(|name| shortened(name, LONGEST_TICK)).collect()
    }

    /// The pixels that its longest name takes.
    fn room(&self) -> f64 {
        LETTER
            * self.names().iter().map(|name| name.chars().count()).max().unwrap_or_default() as f64
    }

    fn field(&self, at: f64) -> Field {
        self.categories.get(at.round() as usize).map_or(Field::Number(Some(at)), Field::from)
    }
}

/// On one line. The middle goes, since a seed or an invitation is at the end.
pub fn shortened(text: &str, most: usize) -> String {
    let letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let mut letters = Vec::from_iter(letters);
    if letters.len() > most {
        letters.splice(most / 2..letters.len() - most / 2, ['…']);
    }
    String::from_iter(letters)
}

impl Series {
    pub fn new(
        label: &str,
        colour: &str,
        shape: Shape,
        marks: impl IntoIterator<Item = Mark>,
    ) -> Self {
        Self {
            label: label.to_owned(),
            colour: colour.to_owned(),
            shape,
            marks: marks.into_iter().collect(),
        }
    }

    fn key(&self) -> Key {
        let glyph = match self.shape {
            Shape::Point(Symbol::Circle, ..6.0) => '•',
            Shape::Point(symbol, _) | Shape::Line(symbol) => {
                ['●', '■', '◆', '▲', '▼', '✚', '◯'][symbol as usize]
            }
            Shape::Bar(_) | Shape::Tile => '▬',
        };
        Key { glyph, colour: self.colour.clone(), label: self.label.clone() }
    }
}

impl Chart {
    pub fn new(x: Axis, y: Axis, mut series: Vec<Series>) -> Self {
        series
            .iter_mut()
            .for_each(|own| own.marks.retain(|mark| mark.at.iter().all(|at| at.is_finite())));
        series.retain(|own| !own.marks.is_empty());
        Self { axes: [x, y], series, ..Self::default() }
    }

    pub fn headed(self, heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), ..self }
    }

    pub fn with(mut self, guides: impl IntoIterator<Item = Guide>) -> Self {
        self.guides.extend(guides);
        self
    }

    fn value_axis(&self) -> usize {
        usize::from(self.axes[1].categories.is_empty())
    }

    fn extent(&self, axis: usize) -> impl Iterator<Item = f64> {
        let is_value = axis == self.value_axis();
        let marks = self.series.iter().flat_map(move |series| {
            series.marks.iter().flat_map(move |mark| {
                let at = mark.at[axis];
                let bar = match series.shape {
                    Shape::Bar(_) if is_value => [mark.extra; 2],
                    Shape::Bar(width) => [at - width / 2.0, at + width / 2.0],
                    _ => [at; 2],
                };
                [at].into_iter()
                    .chain(bar)
                    .chain(mark.whisker.filter(|_| is_value).into_iter().flatten())
            })
        });
        let guides = self.guides.iter().filter_map(move |guide| match guide {
            Guide::Rule { axis: own, at, .. } => (*own == axis).then_some([*at; 2]),
            Guide::Outline(across, up) => Some([*across, *up][axis]),
            Guide::Shade(_) => None,
        });
        marks.chain(guides.flatten())
    }

    /// From the left or the bottom.
    fn range(&self, axis: usize) -> [f64; 2] {
        match self.axes[axis].categories.len() as f64 {
            0.0 => self.axes[axis].range.unwrap_or_else(|| padded(self.extent(axis))),
            count if axis == 0 => [-0.5, count - 0.5],
            count => [count - 0.5, -0.5],
        }
    }

    /// The values of the faintest and the fullest tile.
    fn shades(&self) -> [f64; 2] {
        let values = self.series.iter().flat_map(|own| &own.marks).map(|mark| mark.extra);
        let (low, high) = values.minmax().into_option().unwrap_or_default();
        [low, if high > low { high } else { low + 1.0 }]
    }

    fn height(&self) -> usize {
        let [across, up] = &self.axes;
        let (rows, is_tiled) = (up.categories.len(), !self.shade.is_empty());
        let bars = self
            .series
            .iter()
            .filter_map(|own| if let Shape::Bar(width) = own.shape { Some(width) } else { None });
        let row = if is_tiled { 20 } else { (14.0 / bars.fold(0.4, f64::min)) as usize };
        match rows {
            0 => 300,
            _ => {
                (rows * row).clamp(110, 720.max(CATEGORY * rows.min(MOST_NAMED)))
                    + 55
                    + across.room() as usize
            }
        }
    }

    /// In pixels. Narrower, and its names would overlap.
    fn least_width(&self) -> usize {
        let [across, up] = &self.axes;
        if across.categories.is_empty() {
            0
        } else {
            CATEGORY * across.categories.len().min(MOST_NAMED) + up.room() as usize + 100
        }
    }
}

pub fn padded(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let Some((low, high)) = values.filter(|value| value.is_finite()).minmax().into_option() else {
        return [0.0, 1.0];
    };
    let padding = if high - low > 1e-9 * high.abs() {
        0.06 * (high - low)
    } else {
        (0.06 * high.abs()).max(0.01)
    };
    [low - padding, high + padding]
}

impl Drawing {
    /// None if it has no marks. Axes with the same title get the same scale, to be compared by eye.
    pub fn new(
        id: &str,
        title: &str,
        caption: impl Into<String>,
        charts: impl IntoIterator<Item = Chart>,
    ) -> Option<Self> {
        let mut charts = Vec::from_iter(charts);
        for axis in [0, 1] {
            let title = |chart: &Chart| chart.axes[axis].title.clone();
            for alike in charts.iter_mut().into_group_map_by(|chart| title(chart)).into_values() {
                let range = padded(alike.iter().flat_map(|chart| chart.extent(axis)));
                alike.into_iter().for_each(|chart| _ = chart.axes[axis].range.get_or_insert(range));
            }
        }
        let caption = caption.into().trim().to_owned();
        let drawing =
            Self { id: id.to_owned(), title: title.to_owned(), caption, charts, ..Self::default() };
        drawing.charts.iter().any(|chart| !chart.series.is_empty()).then_some(drawing)
    }

    pub fn supporting(self) -> Self {
        Self { is_supporting: true, ..self }
    }

    pub fn columns(&self) -> usize {
        match self.charts.len() {
            _ if self.charts.iter().any(|chart| chart.least_width() > 0) => 1,
            4 => 2,
            count => count.min(3),
        }
    }

    pub fn legend(&self) -> Vec<Key> {
        let labelled =
            self.charts.iter().flat_map(|chart| &chart.series).filter(|own| !own.label.is_empty());
        let mut guides = self.charts.iter().flat_map(|chart| &chart.guides);
        let outline =
            Key { glyph: '▢', colour: ORANGE.to_owned(), label: "empty corner".to_owned() };
        let outline = guides.any(|guide| matches!(guide, Guide::Outline(..))).then_some(outline);
        labelled.unique_by(|own| &own.label).map(Series::key).chain(outline).collect()
    }

    /// All but its plots' data.
    pub fn outline(&self) -> Figure {
        self.figure_with(|_| String::new())
    }

    pub fn figure(&self) -> Figure {
        self.figure_with(interactive::json)
    }

    fn figure_with(&self, json: fn(&Chart) -> String) -> Figure {
        let plot = |chart: &Chart| Plot {
            heading: chart.heading.clone(),
            height: chart.height(),
            least_width: chart.least_width(),
            json: json(chart),
        };
        Figure {
            id: self.id.clone(),
            title: self.title.clone(),
            caption: self.caption.clone(),
            plots: self.charts.iter().map(plot).collect(),
            legend: self.legend(),
            columns: self.columns(),
            is_supporting: self.is_supporting,
        }
    }

    /// A row for each mark.
    pub fn csv(&self) -> String {
        let header = [
            "panel",
            "series",
            "name",
            "x_title",
            "x",
            "y_title",
            "y",
            "low",
            "high",
            "value_title",
            "value",
        ];
        let mut rows = vec![Vec::from(header.map(Field::from))];
        for chart @ Chart { heading, axes: [across, up], shade, .. } in &self.charts {
            for series in &chart.series {
                rows.extend(series.marks.iter().map(|mark| {
                    let value = series
                        .value(chart, mark)
                        .filter(|_| matches!(series.shape, Shape::Bar(_) | Shape::Tile));
                    let value_title = if shade.is_empty() {
                        &chart.axes[chart.value_axis()].title
                    } else {
                        shade
                    };
                    vec![
                        heading.into(),
                        (&series.label).into(),
                        mark.name.lines().next().unwrap_or_default().into(),
                        (&across.title).into(),
                        across.field(mark.at[0]),
                        (&up.title).into(),
                        up.field(mark.at[1]),
                        Field::Number(mark.whisker.map(|[low, _]| low)),
                        Field::Number(mark.whisker.map(|[_, high]| high)),
                        value.map_or("", |_| value_title).into(),
                        Field::Number(value),
                    ]
                }));
            }
        }
        to_csv(rows)
    }
}

impl Series {
    /// The one number that a mark stands for, unless both of its axes have one.
    fn value(&self, chart: &Chart, mark: &Mark) -> Option<f64> {
        match self.shape {
            Shape::Tile => Some(mark.extra),
            Shape::Bar(_) => Some(mark.at[chart.value_axis()] - mark.extra),
            _ => (chart.value_axis() == 0).then_some(mark.at[0]),
        }
    }

    /// What hovering over a mark shows, line by line.
    fn hover(&self, chart: &Chart, mark: &Mark) -> String {
        let brief = |value: f64| significant(value, 4);
        let numbers = match self.value(chart, mark) {
            Some(value) => brief(value).to_string(),
            None => format!("{}, {}", brief(mark.at[0]), brief(mark.at[1])),
        };
        let whisker = mark.whisker.map(|[low, high]| format!(" [{}, {}]", brief(low), brief(high)));
        format!("{}\n{numbers}{}", mark.name, whisker.unwrap_or_default())
    }
}

fn significant(value: f64, digits: i32) -> f64 {
    let scale =
        10_f64.powi((digits - 1 - value.abs().log10().floor().max(-99.0) as i32).clamp(0, 15));
    (value * scale).round() / scale + 0.0
}
