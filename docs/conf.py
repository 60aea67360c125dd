"""How `make docs` builds the manual. The site needs no network, and no server."""

import sys
from pathlib import Path

from oscine import __version__

sys.path.insert(0, str(Path(__file__).parent / "tools"))

project = "Oscine"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "reference"]

myst_heading_anchors = 4  # Links to headings then work as they do in plain Markdown.
myst_enable_extensions = ["deflist"]
smartquotes = False  # They would turn the two hyphens of an option into a dash.
default_role = "code"  # Docstrings mark names with single backticks.
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_default_options = {"exclude-members": "set_fit_request, set_score_request"}
# A shape such as (calls, bands) is text, and no link to whatever is named `calls`.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "Oscine"
html_show_copyright = False
html_copy_source = False
