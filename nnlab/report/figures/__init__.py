"""Report figures.

A drawing function takes a `RunEntry` and yields a `CaptionedFigure` for each figure that applies
to that run, or nothing. To add one, list it in `rendering.RUN_FIGURES`.
"""
