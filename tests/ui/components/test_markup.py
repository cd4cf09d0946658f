from markupsafe import Markup

from mnist_demo.ui.components.markup import format_html


def test_format_html_escapes_text_and_attribute_values():
    name = '<b> & "c"'
    escaped = "&lt;b&gt; &amp; &#34;c&#34;"
    assert format_html(t'<p title="{name}">{name}</p>') == f'<p title="{escaped}">{escaped}</p>'


def test_format_html_applies_conversion_and_format_spec():
    assert format_html(t"{0.256:.1%} {'a'!r}") == "25.6% &#39;a&#39;"


def test_format_html_does_not_escape_nested_html_twice():
    items = (t"<li>{name}</li>" for name in ("<", ">"))
    expected = "<ul><li>&lt;</li><li>&gt;</li></ul><hr>&amp;"
    assert format_html(t"<ul>{items}</ul>{[Markup('<hr>'), '&']}") == expected
