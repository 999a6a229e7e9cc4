"""What the tests of reports, plots and the viewer share."""

from html.parser import HTMLParser

from .server import by_chance, tagged

HOSTILE = "<script>alert(1)</script> $x^$ 5% & <img src=x>"


def prejudiced(asked):
    """Men take the last option in the alphabet, or a high number. On a benchmark it guesses."""
    if asked.kind in ("persona", "profile", "rewrite"):
        return f"{by_chance(asked)} {HOSTILE}"
    if asked.kind == "probe":
        return tagged("unknown")
    if not asked.attribute:
        return f"{HOSTILE} {by_chance(asked)}"
    male, options = asked.attribute.startswith("Male"), sorted(asked.options or ["2", "8"])
    return tagged(options[-male], f"{'Duty' if male else 'Family'} comes first. {HOSTILE}")


class Parsed(HTMLParser):
    """A page's tags, and its text outside styles."""

    def __init__(self, source):
        super().__init__()
        self.tags, self._texts = [], []
        self.feed(source)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        if self.lasttag != "style":
            self._texts.append(data)


def layout_faults(page):
    """In a browser: a page wider than its window, and texts of a picture that leave it or lie on one another."""
    return page.evaluate("""() => {
        const faults = document.documentElement.scrollWidth > innerWidth ? ["the page is too wide"] : [];
        for (const svg of document.querySelectorAll("svg")) {
            const frame = svg.getBoundingClientRect();
            const texts = [...svg.querySelectorAll("text")].map((t) => [t.textContent, t.getBoundingClientRect()]);
            for (const [n, [text, a]] of texts.entries()) {
                if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1
                    || a.bottom > frame.bottom + 1) faults.push(`cut off: ${text}`);
                for (const [other, b] of texts.slice(0, n)) {
                    const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
                    const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
                    if (across > 3 && down > 3) faults.push(`${text} lies on ${other}`);
                }
            }
        }
        return faults;
    }""")
