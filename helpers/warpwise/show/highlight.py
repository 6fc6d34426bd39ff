"""Source text as HTML lines, coloured to suit the notebook's theme."""

from html import escape
from pathlib import PurePath

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType
from pygments.util import ClassNotFound

# JupyterLab's own editor colours where it defines them; elsewhere, mid tones that read on both
# white and black. The first match wins.
_LOOKS = (
    (Comment.Preproc, "color:var(--jp-mirror-editor-meta-color,#b05fd6)"),
    (Comment, "color:var(--jp-mirror-editor-comment-color,#5c8a8a)"),
    (Keyword, "color:var(--jp-mirror-editor-keyword-color,#2f9144);font-weight:600"),
    (Operator.Word, "color:var(--jp-mirror-editor-keyword-color,#2f9144);font-weight:600"),
    (Name.Builtin, "color:var(--jp-mirror-editor-builtin-color,#2f9144)"),
    (Name.Decorator, "color:var(--jp-mirror-editor-meta-color,#b05fd6)"),
    (Name.Function, "color:var(--jp-mirror-editor-def-color,#3b82d9)"),
    (Name.Class, "color:var(--jp-mirror-editor-def-color,#3b82d9)"),
    (Number, "color:var(--jp-mirror-editor-number-color,#2f9144)"),
    (String, "color:var(--jp-mirror-editor-string-color,#d1603d)"),
)

CODE_FONT = (
    "font-family:var(--jp-code-font-family,Menlo,Consolas,monospace);"
    "font-size:12.5px;line-height:1.45"
)
# Translucent grey darkens a light page and lightens a dark one.
FRAME = "border:1px solid rgba(128,128,128,.35);border-radius:6px;background:rgba(128,128,128,.06)"


def language_of(file: str) -> str:
    """Files that are not C++ by their suffix are Python: a notebook cell's name has none."""
    suffix = PurePath(file).suffix
    if suffix == ".ptx":
        return "ptx"
    return "cuda" if suffix in (".cu", ".cuh", ".h", ".hpp", ".cpp") else "python"


def lexer_for(language: str) -> Lexer:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        raise ValueError(f"unknown language {language!r}; try 'cuda', 'python' or 'ptx'") from None


def highlighted_lines(text: str, language: str) -> list[str]:
    """One escaped HTML fragment per line of `text`."""
    lines = [""]
    for token, value in lexer_for(language).get_tokens(text):
        first, *rest = (_span(token, piece) for piece in value.split("\n"))
        lines[-1] += first
        lines += rest
    return lines[:-1]  # the lexer ends every text with a newline


def _span(token: _TokenType, text: str) -> str:
    look = next((look for kind, look in _LOOKS if token in kind), None)
    return f'<span style="{look}">{escape(text)}</span>' if look and text else escape(text)


def code_block(rows: list[str], heading: str = "") -> str:
    """Rows of HTML in a frame that scrolls sideways, under a plain-text heading."""
    top = f'<div style="padding:6px 10px 0;opacity:.7;{CODE_FONT}">{escape(heading)}</div>'
    body = "\n".join(rows)
    return (
        f'<div style="{FRAME};max-width:62em">{top if heading else ""}'
        f'<pre style="margin:0;padding:8px 10px;background:none;white-space:pre;overflow-x:auto;'
        f'{CODE_FONT}">{body}</pre></div>'
    )


def margin(text: str) -> str:
    """Faint text, such as a line number, that copying the code leaves behind."""
    return f'<span style="opacity:.55;user-select:none">{escape(text)}</span>'
