import html


def framed(page: str) -> str:
    """A whole page as notebook output. The frame keeps its styles and scripts to itself."""
    return (
        f'<iframe title="hexshift" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
        'style="width:100%;height:900px;border:0"></iframe>'
    )
