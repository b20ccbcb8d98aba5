//! A chart for plotly.js. Text and grid colours are left to the page, which knows light from dark.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Chart, FAINTEST, GREY, Guide, Mark, ORANGE, Series, Shape, Symbol, significant};

/// plotly.js reads some HTML in all its text.
fn plain(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\n', "<br>")
}

/// What the page is told of a mark that is clicked or lassoed.
fn target(mark: &Mark) -> String {
    format!("{} {}", mark.link, mark.cells.iter().format(" "))
}

pub fn json(chart: &Chart) -> String {
    let marks = || chart.series.iter().flat_map(|series| &series.marks);
    let drag = match chart.value_axis() {
        _ if marks().any(|mark| !mark.cells.is_empty()) => json!("lasso"),
        0 => json!(false),
        _ => json!("zoom"),
    };
    let labels = chart.guides.iter().enumerate().filter_map(|(index, guide)| match guide {
        Guide::Rule { axis, at, label, .. } if !label.is_empty() => {
            // In turn on either side, since two may lie close.
            let mut note = json!({"text": plain(label), "showarrow": false, "xanchor": (["right", "left"][index % 2]), "yanchor": "bottom", "font": {"size": 11}});
            let [along, other] = [["x", "y"], ["y", "x"]][*axis];
            (note[along], note[other], note[format!("{other}ref")]) = (json!(at), json!(1), json!("paper"));
            Some(note)
        }
        _ => None,
    });
    let labels = Vec::from_iter(labels);
    let mut figure = json!({
        "layout": {
            "xaxis": axis(chart, 0),
            "yaxis": axis(chart, 1),
            "shapes": Vec::from_iter(chart.guides.iter().map(guide)),
            "margin": {"l": 56, "r": 8, "t": if labels.is_empty() { 8 } else { 20 }, "b": 44},
            "annotations": labels,
            "dragmode": drag,
            "barmode": "overlay",
            "hovermode": "closest",
            "hoverlabel": {"align": "left", "bgcolor": "#1c2229", "bordercolor": GREY, "font": {"color": "#ffffff"}},
            "showlegend": false,
            "font": {"family": "system-ui, sans-serif", "size": 12},
            "paper_bgcolor": "transparent",
            "plot_bgcolor": "transparent",
        },
        "config": {"responsive": true, "displayModeBar": false, "showTips": false},
    });
    figure["data"] = chart.series.iter().map(|series| trace(chart, series)).collect();
    figure.to_string()
}

fn axis(chart: &Chart, index: usize) -> Value {
    let own = &chart.axes[index];
    let title = json!({"text": plain(&own.title), "font": {"size": 12}, "standoff": 8});
    let mut axis = json!({"title": title, "type": "linear", "range": chart.range(index), "automargin": true, "zeroline": false});
    if !own.categories.is_empty() {
        let names = own.names();
        axis["tickvals"] = (0..names.len()).collect();
        axis["ticktext"] = names.iter().map(|name| plain(name)).collect();
        (axis["tickangle"], axis["tickfont"]) = (json!([-90, 0][index]), json!({"size": 11}));
        (axis["showgrid"], axis["ticks"], axis["ticklabelstandoff"]) =
            (json!(false), json!(""), json!(4));
    }
    axis
}

fn guide(guide: &Guide) -> Value {
    match *guide {
        Guide::Shade([left, right]) => json!({
            "type": "rect", "x0": left, "x1": right, "yref": "paper", "y0": 0, "y1": 1,
            "layer": "below", "fillcolor": GREY, "opacity": 0.14, "line": {"width": 0},
        }),
        Guide::Outline([left, right], [low, high]) => json!({
            "type": "rect", "x0": left, "x1": right, "y0": low, "y1": high,
            "layer": "below", "line": {"color": ORANGE, "width": 1.5, "dash": "dash"},
        }),
        Guide::Rule { axis, at, is_dashed, .. } => {
            let [along, other] = [["x", "y"], ["y", "x"]][axis];
            json!({
                "type": "line", format!("{along}0"): at, format!("{along}1"): at,
                format!("{other}ref"): "paper", format!("{other}0"): 0, format!("{other}1"): 1,
                "layer": "below", "line": {"color": GREY, "width": 1, "dash": if is_dashed { "dot" } else { "solid" }},
            })
        }
    }
}

fn trace(chart: &Chart, series: &Series) -> Value {
    let Series { colour, marks, .. } = series;
    let numbers = |of: &dyn Fn(&Mark) -> f64| {
        Value::from_iter(marks.iter().map(|mark| significant(of(mark), 7)))
    };
    let (value_axis, hover) = (chart.value_axis(), |mark: &Mark| plain(&series.hover(chart, mark)));
    let points = |mode: &str, symbol: Symbol, size: f64| {
        let symbol =
            ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "circle-open"]
                [symbol as usize];
        let marker = json!({"color": colour, "symbol": symbol, "size": size, "opacity": 0.85});
        json!({"type": "scatter", "mode": mode, "marker": marker, "line": {"color": colour, "width": 1.5}})
    };
    let mut trace = match series.shape {
        Shape::Tile => return tiles(chart, series, hover),
        Shape::Point(symbol, size) => points("markers", symbol, size),
        Shape::Line(symbol) => points("lines+markers", symbol, 8.0),
        Shape::Bar(width) => json!({
            "type": "bar", "orientation": (["h", "v"][value_axis]), "width": width,
            "base": numbers(&|mark| mark.extra), "marker": {"color": colour, "opacity": 0.8},
        }),
    };
    for (axis, name) in ["x", "y"].into_iter().enumerate() {
        let is_length = axis == value_axis && matches!(series.shape, Shape::Bar(_));
        trace[name] = numbers(&|mark| mark.at[axis] - if is_length { mark.extra } else { 0.0 });
    }
    if marks.iter().any(|mark| mark.whisker.is_some()) {
        let reach = |end: usize, sign: f64| {
            numbers(&|mark| {
                mark.whisker.map_or(0.0, |ends| sign * (ends[end] - mark.at[value_axis]))
            })
        };
        trace[["error_x", "error_y"][value_axis]] = json!({
            "type": "data", "symmetric": false, "array": reach(1, 1.0), "arrayminus": reach(0, -1.0),
            "color": GREY, "thickness": 1.25, "width": 0,
        });
    }
    // A ring only draws the eye to the point inside it.
    if matches!(series.shape, Shape::Point(Symbol::Ring, _)) {
        trace["hoverinfo"] = json!("skip");
    } else {
        trace["hoverinfo"] = json!("text");
        trace["hovertext"] = marks.iter().map(hover).collect();
        trace["customdata"] = marks.iter().map(target).collect();
    }
    trace
}

fn tiles(chart: &Chart, series: &Series, hover: impl Fn(&Mark) -> String) -> Value {
    let [across, down] = chart.axes.each_ref().map(|axis| axis.categories.len());
    let grid = |value: &dyn Fn(&Mark) -> Value| {
        let mut rows = vec![vec![Value::Null; across]; down];
        series
            .marks
            .iter()
            .for_each(|mark| rows[mark.at[1] as usize][mark.at[0] as usize] = value(mark));
        Value::from(rows)
    };
    let ([low, high], gap) = (chart.shades(), usize::from(across <= super::MOST_NAMED));
    let channels =
        [1, 3, 5].map(|at| u8::from_str_radix(&series.colour[at..at + 2], 16).unwrap_or_default());
    let shade = |opacity: f64| format!("rgba({},{opacity})", channels.iter().format(","));
    let mut trace = json!({
        "type": "heatmap", "zmin": low, "zmax": high, "xgap": gap, "ygap": gap, "hoverongaps": false, "hoverinfo": "text",
        "colorscale": [[0, shade(FAINTEST)], [1, shade(1.0)]], "colorbar": {"thickness": 10, "outlinewidth": 0},
    });
    trace["z"] = grid(&|mark| significant(mark.extra, 7).into());
    trace["hovertext"] = grid(&|mark| hover(mark).into());
    trace["customdata"] = grid(&|mark| target(mark).into());
    trace
}
