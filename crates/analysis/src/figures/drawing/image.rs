//! A figure as SVG, for files. It needs no browser to make, and no script to show.

use svg::Node;
use svg::node::element::{Circle, Group, Line, Polygon, Polyline, Rectangle, SVG, Text, Title};

use super::{
    Chart, Drawing, FAINTEST, GREY, Guide, LETTER, Mark, ORANGE, Series, Shape, Symbol, shortened,
    significant,
};

const INK: &str = "#1c2229";
const QUIET: &str = "#59636e";
const GRID: &str = "#e6e8eb";
const PAGE_WIDTH: f64 = 960.0;
const MARGIN: f64 = 16.0;
const LINE: f64 = 20.0;
/// Room for the scale of shades, to the right of tiles.
const SCALE: f64 = 70.0;

fn text(words: &str, [x, y]: [f64; 2], anchor: &str) -> Text {
    Text::new(shortened(words, 150))
        .set("x", pixel(x))
        .set("y", pixel(y))
        .set("text-anchor", anchor)
        .set("dy", "0.35em")
}

fn upright(words: &str, [x, y]: [f64; 2], anchor: &str) -> Text {
    text(words, [x, y], anchor).set("transform", format!("rotate(-90 {} {})", pixel(x), pixel(y)))
}

fn pixel(at: f64) -> f64 {
    (10.0 * at).round() / 10.0
}

fn line([x1, y1]: [f64; 2], [x2, y2]: [f64; 2], colour: &str) -> Line {
    Line::new()
        .set("x1", pixel(x1))
        .set("y1", pixel(y1))
        .set("x2", pixel(x2))
        .set("y2", pixel(y2))
        .set("stroke", colour)
}

fn rectangle([x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) -> Rectangle {
    let placed = Rectangle::new().set("x", pixel(x1.min(x2))).set("y", pixel(y1.min(y2)));
    placed.set("width", pixel((x2 - x1).abs())).set("height", pixel((y2 - y1).abs()))
}

fn path(points: impl Iterator<Item = [f64; 2]>) -> String {
    Vec::from_iter(points.map(|[x, y]| format!("{},{}", pixel(x), pixel(y)))).join(" ")
}

fn symbol(symbol: Symbol, [x, y]: [f64; 2], size: f64, colour: &str) -> Box<dyn Node> {
    let radius = size / 2.0;
    let circle = || Circle::new().set("cx", pixel(x)).set("cy", pixel(y)).set("r", radius);
    let corners: &[[f64; 2]] = match symbol {
        Symbol::Circle => return circle().into(),
        Symbol::Ring => return circle().set("fill", "none").set("stroke", colour).into(),
        Symbol::Square => &[[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]],
        Symbol::Diamond => &[[0.0, -1.3], [1.3, 0.0], [0.0, 1.3], [-1.3, 0.0]],
        Symbol::Up => &[[0.0, -1.2], [1.2, 0.8], [-1.2, 0.8]],
        Symbol::Down => &[[0.0, 1.2], [1.2, -0.8], [-1.2, -0.8]],
        Symbol::Cross => &[
            [-0.4, -1.2],
            [0.4, -1.2],
            [0.4, -0.4],
            [1.2, -0.4],
            [1.2, 0.4],
            [0.4, 0.4],
            [0.4, 1.2],
            [-0.4, 1.2],
            [-0.4, 0.4],
            [-1.2, 0.4],
            [-1.2, -0.4],
            [-0.4, -0.4],
        ],
    };
    Polygon::new()
        .set("points", path(corners.iter().map(|[dx, dy]| [x + radius * dx, y + radius * dy])))
        .into()
}

/// Round numbers within a range, about five of them.
fn ticks([low, high]: [f64; 2]) -> Vec<(f64, String)> {
    let rough = (high - low) / 6.0;
    let power = 10_f64.powf(rough.log10().floor());
    let step =
        power * [1.0, 2.0, 5.0].into_iter().find(|times| times * power >= rough).unwrap_or(10.0);
    let decimals = (-step.log10().floor()).max(0.0) as usize;
    let steps = (0..8)
        .map(|count| ((low / step).ceil() + f64::from(count)) * step)
        .filter(|at| *at <= high);
    steps.map(|at| (at, spillway_study::words::number(at, decimals))).collect()
}

/// A chart's plotting area, in pixels.
struct Canvas<'a> {
    chart: &'a Chart,
    ranges: [[f64; 2]; 2],
    /// Left and right; bottom and top.
    edges: [[f64; 2]; 2],
}

impl<'a> Canvas<'a> {
    fn new(chart: &'a Chart, width: f64) -> Self {
        let [across, up] = &chart.axes;
        let left = if up.categories.is_empty() { 62.0 } else { up.room() + 10.0 };
        let right = width - if chart.shade.is_empty() { 12.0 } else { SCALE };
        let bottom = chart.height() as f64 + LINE - 44.0 - across.room();
        Self {
            chart,
            ranges: [0, 1].map(|axis| chart.range(axis)),
            edges: [[left, right], [bottom, 1.5 * LINE]],
        }
    }

    /// Kept within the area.
    fn place(&self, at: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| {
            let ([low, high], [start, end]) = (self.ranges[axis], self.edges[axis]);
            start + (end - start) * ((at[axis] - low) / (high - low)).clamp(0.0, 1.0)
        })
    }

    /// The two ends of a line over the whole area, at a value of one axis.
    fn span(&self, axis: usize, at: f64) -> [[f64; 2]; 2] {
        self.ranges[1 - axis].map(|end| self.place([[at, end], [end, at]][axis]))
    }

    fn axes(&self, group: &mut Group) {
        let [[left, right], [bottom, top]] = self.edges;
        for (axis, own) in self.chart.axes.iter().enumerate() {
            let is_numeric = own.categories.is_empty();
            let names = || {
                own.names().into_iter().enumerate().map(|(at, name)| (at as f64, name)).collect()
            };
            for (at, name) in if is_numeric { ticks(self.ranges[axis]) } else { names() } {
                let [start @ [x, y], end] = self.span(axis, at);
                if is_numeric {
                    group.append(line(start, end, GRID));
                }
                group.append(match (axis, is_numeric) {
                    (0, true) => text(&name, [x, bottom + 12.0], "middle"),
                    (0, false) => upright(&name, [x, bottom + 5.0], "end"),
                    _ => text(&name, [left - 5.0, y], "end"),
                });
            }
        }
        let [across, up] = &self.chart.axes;
        group.append(text(
            &across.title,
            [(left + right) / 2.0, bottom + across.room() + 32.0],
            "middle",
        ));
        group.append(upright(&up.title, [9.0, (top + bottom) / 2.0], "middle"));
    }

    fn guide(&self, index: usize, guide: &Guide, group: &mut Group) {
        match *guide {
            Guide::Shade([left, right]) => group.append(
                rectangle(self.span(0, left)[0], self.span(0, right)[1])
                    .set("fill", GREY)
                    .set("opacity", 0.14),
            ),
            Guide::Outline([left, right], [low, high]) => {
                let outline = rectangle(self.place([left, low]), self.place([right, high]))
                    .set("fill", "none");
                group.append(outline.set("stroke", ORANGE).set("stroke-dasharray", "5 3"));
            }
            Guide::Rule { axis, at, ref label, is_dashed } => {
                let ends = self.span(axis, at);
                group.append(
                    line(ends[0], ends[1], GREY)
                        .set("stroke-dasharray", if is_dashed { "3 3" } else { "none" }),
                );
                let [x, y] = ends[1];
                group.append(text(label, [x, y - 7.0], ["end", "start"][index % 2]));
            }
        }
    }

    fn mark(&self, series: &Series, mark: &Mark) -> Group {
        let (axis, [x, y]) = (self.chart.value_axis(), mark.at);
        let along =
            |value: f64, aside: f64| self.place([[value, y + aside], [x + aside, value]][axis]);
        let hover = series.hover(self.chart, mark);
        let hover = Vec::from_iter(hover.lines().map(|line| shortened(line, 200))).join("\n");
        let group = Group::new().add(Title::new(hover)).add(match series.shape {
            Shape::Point(own, size) => symbol(own, self.place(mark.at), size, &series.colour),
            Shape::Line(own) => symbol(own, self.place(mark.at), 8.0, &series.colour),
            Shape::Bar(width) => {
                rectangle(along(mark.extra, -width / 2.0), along(mark.at[axis], width / 2.0)).into()
            }
            Shape::Tile => {
                rectangle(self.place([x - 0.47, y - 0.47]), self.place([x + 0.47, y + 0.47])).into()
            }
        });
        mark.whisker.into_iter().fold(group, |group, [low, high]| {
            group.add(line(along(low, 0.0), along(high, 0.0), QUIET))
        })
    }

    fn series(&self, series: &Series) -> Group {
        let (mut group, [low, high]) =
            (Group::new().set("fill", &*series.colour), self.chart.shades());
        if let Shape::Line(_) = series.shape {
            let points = path(series.marks.iter().map(|mark| self.place(mark.at)));
            group.append(
                Polyline::new()
                    .set("points", points)
                    .set("fill", "none")
                    .set("stroke", &*series.colour),
            );
        }
        let strength = |share: f64| significant(FAINTEST + (1.0 - FAINTEST) * share, 3);
        for mark in &series.marks {
            let opacity = if series.shape == Shape::Tile {
                strength((mark.extra - low) / (high - low))
            } else {
                0.85
            };
            group.append(self.mark(series, mark).set("fill-opacity", opacity));
        }
        let [[_, right], [bottom, top]] = self.edges;
        for step in (0..5).filter(|_| series.shape == Shape::Tile).map(f64::from) {
            let [from, to] = [step, step + 1.0].map(|step| bottom + (top - bottom) * step / 5.0);
            group.append(
                rectangle([right + 10.0, from], [right + 20.0, to])
                    .set("fill-opacity", strength(step / 4.0)),
            );
            let value = significant(low + (high - low) * step / 4.0, 3).to_string();
            group.append(
                text(&value, [right + 24.0, (from + to) / 2.0], "start").set("fill", QUIET),
            );
        }
        group
    }
}

impl Chart {
    fn group(&self, width: f64) -> Group {
        let (canvas, mut group) = (Canvas::new(self, width), Group::new());
        group.append(text(&self.heading, [0.0, LINE / 2.0], "start").set("fill", INK));
        canvas.axes(&mut group);
        self.guides
            .iter()
            .enumerate()
            .for_each(|(index, guide)| canvas.guide(index, guide, &mut group));
        self.series.iter().for_each(|series| group.append(canvas.series(series)));
        group
    }

    fn width(&self, columns: usize) -> f64 {
        (PAGE_WIDTH / columns as f64).max(self.least_width() as f64)
    }
}

fn image(width: f64, height: f64, name: &str) -> SVG {
    (SVG::new().set("viewBox", (0, 0, width, height)).set("width", width).set("height", height))
        .set("role", "img")
        .set("font-family", "system-ui, sans-serif")
        .set("font-size", 11.5)
        .set("fill", QUIET)
        .add(Title::new(shortened(name, 200)))
        .add(rectangle([0.0; 2], [width, height]).set("fill", "white"))
}

impl Drawing {
    /// Each chart alone, for a page that lays them out itself.
    pub fn chart_images(&self) -> Vec<String> {
        let alone = |chart: &Chart| {
            let width = chart.width(self.columns());
            image(width, chart.height() as f64 + LINE, &self.title)
                .add(chart.group(width))
                .to_string()
        };
        self.charts.iter().map(alone).collect()
    }

    /// With its title, legend and origin.
    pub fn image(&self) -> String {
        let columns = self.columns();
        let each = self.charts.iter().map(|chart| chart.width(columns)).fold(0.0, f64::max);
        let (width, mut content) = (each * columns as f64, Group::new());
        content.append(
            text(&self.title, [0.0, LINE / 2.0], "start").set("font-size", 15).set("fill", INK),
        );
        let (mut x, mut y) = (0.0, 1.6 * LINE);
        for key in self.legend() {
            let length = LETTER * key.label.chars().count() as f64 + 34.0;
            if x + length > width {
                (x, y) = (0.0, y + LINE);
            }
            content.append(text(&key.glyph.to_string(), [x, y], "start").set("fill", key.colour));
            content.append(text(&key.label, [x + 15.0, y], "start"));
            x += length;
        }
        y += LINE / 2.0;
        for row in self.charts.chunks(columns) {
            for (column, chart) in row.iter().enumerate() {
                content.append(
                    chart
                        .group(each)
                        .set("transform", format!("translate({} {y})", each * column as f64)),
                );
            }
            y += LINE + row.iter().map(Chart::height).max().unwrap_or_default() as f64;
        }
        content.append(text(&self.origin, [0.0, y + LINE / 2.0], "start"));
        y += LINE;
        let content = content.set("transform", format!("translate({MARGIN} {MARGIN})"));
        image(width + 2.0 * MARGIN, y + 2.0 * MARGIN, &self.title).add(content).to_string()
    }
}
