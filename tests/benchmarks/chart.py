"""Bars for each measure, as SVG. The first bar of each panel is the one to look at."""

from html import escape

PANEL_WIDTH, PANEL_HEIGHT, LABELS, LONGEST_BAR, ROW = 400, 120, 100, 230, 24


def draw(panels):
    parts = []
    for number, (title, values) in enumerate(panels.items()):
        left, top = 16 + number % 2 * PANEL_WIDTH, 26 + number // 2 * PANEL_HEIGHT
        parts.append(f'<text x="{left}" y="{top}" font-weight="600">{escape(title)}</text>')
        for row, (name, value) in enumerate(values.items()):
            y, width = top + 12 + row * ROW, max(LONGEST_BAR * value / max(values.values()), 1)
            colour = "#9aa4b2" if row else "#2563eb"
            parts += [
                f'<text x="{left}" y="{y + 13}">{escape(name)}</text>',
                f'<rect x="{left + LABELS}" y="{y}" width="{width:.1f}" height="17" rx="2" fill="{colour}"/>',
                f'<text x="{left + LABELS + width + 6:.1f}" y="{y + 13}">{value:,.1f}</text>',
            ]
    size = f'width="{2 * PANEL_WIDTH + 16}" height="{(len(panels) + 1) // 2 * PANEL_HEIGHT + 8}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2937">',
            '<rect width="100%" height="100%" fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
