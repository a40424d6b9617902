"""Helpers that operate the span editor and read its rendered state."""

from playwright.sync_api import expect

_BOUNDING_BOX_SCRIPT = """(element, [start, end]) => {
  const chars = [...element.textContent];
  const point = (offset, isEnd) => {
    let left = chars.slice(0, offset).join("").length;
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const { length } = walker.currentNode;
      if (left < length || (isEnd && left === length)) return [walker.currentNode, left];
      left -= length;
    }
  };
  const range = new Range();
  range.setStart(...point(start, false));
  range.setEnd(...point(end, true));
  return range.getBoundingClientRect().toJSON();
}"""


def get_text_box(page, substring):
    """Return the bounding box of the first occurrence of `substring` in the editor."""
    text_locator = page.locator(":not(.diagram) > .editor-text")
    expect(text_locator).to_contain_text(substring)
    start = text_locator.text_content().index(substring)
    return text_locator.evaluate(_BOUNDING_BOX_SCRIPT, [start, start + len(substring)])


def get_text_center(page, substring):
    bounds = get_text_box(page, substring)
    return bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2


def get_character_center(page, offset):
    """Return the screen coordinates of the center of the code point at `offset`."""
    bounds = page.locator(".editor-text").evaluate(_BOUNDING_BOX_SCRIPT, [offset, offset + 1])
    return bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2


def get_handle_position(page, edge):
    """Return the screen coordinates of the drag handle at `edge` of the selection."""
    bounds = page.locator(f".editor-handle[data-edge={edge}]").bounding_box()
    return bounds["x"] + 1, bounds["y"] + bounds["height"] + 4


def click_text(page, substring):
    page.mouse.click(*get_text_center(page, substring))


def tap_text(page, substring):
    page.touchscreen.tap(*get_text_center(page, substring))


def drag_mouse(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def drag_touch(page, start, end):
    cdp_session = page.context.new_cdp_session(page)
    for event_type, fraction in [
        ("touchStart", 0),
        *(("touchMove", step / 4) for step in range(1, 5)),
    ]:
        x, y = (
            origin + (target - origin) * fraction for origin, target in zip(start, end, strict=True)
        )
        cdp_session.send(
            "Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [{"x": x, "y": y}]}
        )
    cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def list_rendered_spans(page):
    """Return the rendered spans as (text, label) pairs."""
    script = "marks => marks.map(mark => [mark.textContent, mark.dataset.label])"
    return [tuple(pair) for pair in page.locator(".editor-text mark").evaluate_all(script)]


def list_rendered_relations(page):
    """Return the entries of the relation list, formatted as "head type → tail"."""
    return page.locator(".relation-list .phrase").all_text_contents()


def assert_editor_text(page, text):
    expect(page.locator(".editor-text")).to_have_text(text)
