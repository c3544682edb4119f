from playwright.sync_api import expect


def test_the_navigation_leads_to_each_section(user, site, page):
    page.goto(site(user).url + "/markets")
    page.get_by_role("navigation", name="Site").get_by_text("Strategies").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Strategies")
