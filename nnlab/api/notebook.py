"""Output in Jupyter: a progress bar during training, and a run's summary and figures as HTML."""

import sys
from base64 import b64encode
from html import escape
from time import monotonic
from typing import Any

from nnlab.runs.reader import RunReader

# A job shorter than this shows no progress bar, and updates are at least this far apart.
PROGRESS_INTERVAL_SECONDS = 0.5


def is_notebook() -> bool:
    """Return whether this process is a Jupyter kernel. IPython is never imported to find out."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class ProgressBar:
    """A progress bar in the current cell's output. It needs no widget library and no thread."""

    def __init__(self) -> None:
        self._last_update_time = monotonic()
        self._display_handle: Any = None

    def update(self, finished_count: int, network_count: int, fraction: float) -> None:
        if monotonic() - self._last_update_time < PROGRESS_INTERVAL_SECONDS:
            return
        from IPython.display import display

        self._last_update_time = monotonic()
        text = f"{fraction:.0%}: {finished_count:,} of {network_count:,} networks finished"
        content = {
            "text/plain": text,
            "text/html": f'<progress value="{fraction:.3f}"></progress> {text}',
        }
        if self._display_handle is None:
            self._display_handle = display(content, raw=True, display_id=True)
        else:
            self._display_handle.update(content, raw=True)

    def close(self) -> None:
        """Erase the bar, if it was shown."""
        if self._display_handle is not None:
            self._display_handle.update({"text/plain": "", "text/html": ""}, raw=True)


def render_run_html(run: RunReader, summary: str) -> str:
    """Return an HTML fragment with `summary`, followed by the figures of a complete run."""
    from nnlab.report.builder import build_report
    from nnlab.report.figures.rendering import FigureRenderer

    renderer = FigureRenderer(build_report(run), "svg")
    parts = [f"<pre>{escape(summary)}</pre>"]
    for entry in renderer.entries:
        for figure in renderer.render_sweep(entry) + renderer.render_run(entry):
            # As an image, so that the figure's styles and ids cannot affect the notebook's.
            source = f"data:image/svg+xml;base64,{b64encode(figure.content).decode()}"
            parts.append(
                '<figure style="margin: 1em 0; max-width: 48em">'
                f'<img src="{source}" alt="{escape(figure.title)}" '
                'style="max-width: 100%; background: white">'
                f"<figcaption>{escape(figure.caption)}</figcaption></figure>"
            )
    parts += [f"<p>{escape(problem)}</p>" for problem in dict.fromkeys(renderer.report.problems)]
    return "\n".join(parts)
