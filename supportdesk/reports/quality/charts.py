"""Charts as SVG images, which need no script and so suit the content security policy."""

from collections.abc import Mapping, Sequence

# Mid tones, which read on light and dark pages alike.
COLOURS = ("#4a72e0", "#d9822b", "#2e9e6b", "#c4567f", "#8a6fd6")
GREY = "#7d8698"


def line_chart(labels: Sequence[str], lines: Mapping[str, Sequence[float | None]], *, pattern: str) -> str:
    """A data URL. A None leaves a gap."""
    import pygal  # Only the Quality page pays for loading it.

    style = pygal.style.Style(
        background="transparent",
        plot_background="transparent",
        foreground=GREY,
        foreground_strong=GREY,
        foreground_subtle=GREY,
        guide_stroke_color="#7d869833",
        major_guide_stroke_color="#7d869833",
        colors=COLOURS,
        font_family="Inter, system-ui, sans-serif",
        label_font_size=12,
        major_label_font_size=12,
        legend_font_size=12,
        stroke_width=2,
        opacity=1,
    )
    look = {
        "width": 560,
        "height": 240,
        "margin": 12,
        "margin_right": 24,
        "margin_bottom": 28,
        "js": [],
        "legend_at_bottom": True,
        "legend_at_bottom_columns": 3,
    }
    axes = {
        "x_labels_major_count": 5,
        "show_minor_x_labels": False,
        "truncate_label": -1,
        "max_scale": 5,
        "include_x_axis": True,
    }
    chart = pygal.Line(style=style, allow_interruptions=True, value_formatter=pattern.format, **look, **axes)
    chart.x_labels = labels
    for name, values in lines.items():
        chart.add(name, values)
    return chart.render_data_uri()
