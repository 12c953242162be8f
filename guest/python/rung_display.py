"""Turns a value into a MIME bundle, as a notebook would. Every rung uses this file."""

import base64
import json

_METHODS = {
    "_repr_html_": "text/html",
    "_repr_markdown_": "text/markdown",
    "_repr_latex_": "text/latex",
    "_repr_json_": "application/json",
    "_repr_svg_": "image/svg+xml",
    "_repr_png_": "image/png",
    "_repr_jpeg_": "image/jpeg",
}
_PLAIN = (int, float, bool, str, list, tuple, dict, set)


def bundle(value: object) -> dict[str, str]:
    """Gives the value's repr, and each richer form that its class offers."""
    forms: dict[str, object] = {}
    if type(value) not in _PLAIN:
        forms = {mime: _offered(value, method) for method, mime in _METHODS.items()}
        several = _offered(value, "_repr_mimebundle_")
        forms |= several if isinstance(several, dict) else {}
    texts = {str(mime): _text(form) for mime, form in forms.items() if form is not None}
    return texts if "text/plain" in texts else {"text/plain": repr(value), **texts}


def _offered(value: object, method: str) -> object:
    # Asking the class spares an object that answers to every name, such as a mock.
    if not hasattr(type(value), method):
        return None
    try:
        form = getattr(value, method)()
    except Exception:  # One form that fails leaves the others.
        return None
    return form[0] if isinstance(form, tuple) and form else form  # The rest is metadata.


def _text(form: object) -> str:
    if isinstance(form, bytes):
        return base64.b64encode(form).decode()
    return form if isinstance(form, str) else json.dumps(form, default=str)
