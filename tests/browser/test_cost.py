from playwright.sync_api import expect


def test_flops_are_in_the_inspector_and_on_the_boxes(viewer):
    viewer.open_run("resnet_before")
    inspector = viewer.find(".inspector")
    expect(inspector).to_contain_text("153 M")
    expect(inspector).to_contain_text("At input 1×32×32×3.")
    viewer.find("select", has_text="Colour").select_option("FLOPs")
    expect(viewer.find(".figure-tag", has_text="1.77 M")).to_be_visible()
    viewer.click(viewer.box("stem").first)
    expect(viewer.find(".fact", has_text="FLOPs")).to_contain_text("1.77 M · 1%")
