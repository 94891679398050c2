"""The task page in Chromium, served by the real operator."""

import re

import pytest
from playwright.sync_api import expect

from harness import manifests as m
from harness.browser import fact, open_browser, open_tab, tab_in
from harness.operator_api import READ, operator_api, reach, rule, token
from harness.purging import COLUMNS, PART, Offline, ids, people
from harness.topics import filled_topic, numbered

MARKUP = "<img src=x onerror=alert(1)>&amp;.csv"
PURGE = "segmentpurgetask/purge"


@pytest.fixture
def origin(cluster):
    with operator_api(cluster) as api:
        yield f"{api.url}/"


@pytest.fixture
def tab(origin):
    with open_tab() as tab:
        tab.page.goto(origin)
        yield tab


def test_signing_in_and_out_and_losing_the_connection(namespace, bucket, tab):
    page = tab.page
    form, alert = page.locator("form"), page.get_by_role("alert").filter(has_text=re.compile("."))
    expect(form).to_contain_text("kubectl create token")
    for pasted, message in {
        "“quoted”": "not a token",
        "expired": "does not accept this token",
        token(namespace): "may not read any",
    }.items():
        tab.sign_in(pasted)
        expect(alert).to_contain_text(message)

    reader = token(namespace, rule(READ))
    tab.sign_in(f" Bearer {reader} ")
    expect(page.get_by_role("main")).to_contain_text("Nothing here yet")
    page.reload()
    namespace.apply(m.s3_storage(bucket))
    storage = tab.card("Storage", namespace.name, "sink")
    expect(storage).to_be_visible()
    expect(form).to_be_hidden()
    expect(page.get_by_role("heading", name="No problems")).to_be_visible()

    page.context.set_offline(True)
    expect(alert).to_contain_text("may be out of date")
    expect(storage).to_be_visible()
    page.context.set_offline(False)
    expect(alert).to_have_count(0)

    tab.button("Sign out").click()
    expect(form).to_be_visible()
    assert namespace.name not in page.content()
    assert page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length") == 0
    assert [url for url in tab.requests if reader in url] == []


def test_the_page_follows_the_cluster_and_runs_a_purge(namespace, segmentry, kafka, bucket, proxy, origin, tab):
    page = tab.page
    backup, table, purge = (
        tab.card(kind, namespace.name, name)
        for kind, name in (("Backup", "backup"), ("Table", "users"), ("SegmentPurgeTask", "purge"))
    )
    tab.sign_in(token(namespace, rule(READ)))
    topic = filled_topic(kafka, 40)
    users = Offline(segmentry, bucket, people(1, 2), people(3, 4))
    namespace.apply(users.manifests(m.event_hub(kafka.bootstrap), m.backup(topic, timeout=1), via=proxy))
    namespace.apply(users.task(suspend=True))
    users.request(ids(1))
    faulty = users.request("shoeSize\n44\n", MARKUP)

    # From here on nothing reloads the page.
    expect(fact(backup, "Records")).to_have_text("40")
    expect(fact(table, "Stale segments")).to_have_text("0")
    namespace.await_status("table/users", phase="Ready", rows=4)
    users.define({**COLUMNS, "city": "STRING"})
    namespace.apply(users.table)
    # The curve can rise only from a sample that is there before the records come.
    expect(backup.get_by_role("img", name=re.compile("Records read .* at most"))).to_be_visible()
    kafka.produce(topic, numbered(range(40, 1040)))
    expect(fact(backup, "Records")).to_have_text("1,040")
    expect(fact(table, "Stale segments")).to_have_text("2")
    expect(tab.answer("Newest archived record")).to_contain_text(topic)
    expect(tab.answer("Last restore that worked")).to_contain_text("Never")

    expect(backup.get_by_role("img", name="Lag over the last")).to_be_visible()
    for title, unit in (("Records read", "records"), ("Bytes read", "B")):
        plot = backup.get_by_role("img", name=re.compile(rf"{title} .* at most [1-9].*{unit}"))
        expect(plot).to_contain_text("now")
        assert plot.locator("polyline").evaluate_all("lines => lines.some(line => line.getBBox().height > 0)")

    run_now = purge.get_by_role("button", name="Run now")
    expect(purge).to_contain_text("Read-only token")
    expect(run_now).to_be_disabled()
    answers = [False, True]
    page.on("dialog", lambda dialog: dialog.accept() if answers.pop(0) else dialog.dismiss())
    run_now.press("Enter")
    assert answers == [False, True]

    tab.button("Sign out").click()
    tab.sign_in(token(namespace, rule([*READ, "patch"])))
    expect(run_now).to_be_enabled()
    # The task is suspended, so the page asks first. The first answer is no.
    run_now.press("Enter")
    assert [url for url in tab.requests if "/tasks/" in url] == []
    assert "run" not in namespace.status(PURGE)

    table.get_by_text("Loaded files").click()
    upload = proxy.hold(PART)
    run_now.press("Enter")
    expect(purge.get_by_role("progressbar")).to_be_visible()
    upload.wait(120)
    upload.release()
    expect(page.get_by_role("heading", name="1 problem")).to_be_visible()
    expect(fact(purge, "Records erased")).to_have_text("1")
    assert users.left() == [2, 3, 4]
    expect(run_now).to_be_focused()
    expect(table.get_by_role("list", name="Loaded files")).to_be_visible()

    failed = purge.get_by_role("list", name="Failed files")
    expect(failed.locator("code")).to_have_text(faulty)
    expect(failed).to_contain_text("shoeSize")
    expect(tab.answer("Open erasure requests")).to_contain_text("1, the oldest for")
    expect(page.locator("img")).to_have_count(0)
    purge.get_by_text("Recent runs").click()
    expect(purge.get_by_role("list", name="Recent runs")).to_contain_text("started by trigger")

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_label("Filter by name").fill("USERS")
    expect(page.get_by_role("article")).to_have_count(1)
    expect(page.get_by_role("main")).to_contain_text("the filter hides 1 problem")

    assert [url for url in tab.requests if not url.startswith(origin)] == []
    assert len(tab.errors) == 1, tab.errors
    assert "401" in tab.errors[0]


def test_the_page_across_a_failover(cluster, namespace, segmentry, bucket):
    namespace.apply(Offline(segmentry, bucket, people(1)).manifests(m.refresh(suspend=True)))
    caller = token(namespace, rule([*READ, "patch"]))
    namespace.await_status("table/users", phase="Ready", rows=1)
    name = cluster.leader()
    follower, leader = sorted(cluster.replicas(), key=lambda pod: pod["metadata"]["name"] == name)

    with (
        reach(leader) as doomed,
        reach(follower) as survivor,
        open_browser() as browser,
        tab_in(browser) as lost,
        tab_in(browser) as kept,
    ):
        for tab, api in ((lost, doomed), (kept, survivor)):
            tab.page.goto(f"{api.url}/")
            tab.sign_in(caller)
            expect(fact(tab.card("Table", namespace.name, "users"), "Rows")).to_have_text("1")

        cluster.crash_leader()
        kept.button("Run now").click()

        expect(lost.page.locator("#outage")).to_contain_text("may be out of date")
        expect(lost.page.get_by_role("heading", name="at the last update")).to_be_visible()
        refresh = kept.card("RefreshSegmentTask", namespace.name, "refresh")
        expect(refresh.get_by_role("status")).to_have_text("Succeeded")
        expect(kept.page.get_by_role("alert").filter(has_text=re.compile("."))).to_have_count(0)

    assert cluster.leader() not in ("", name)
    namespace.await_runs("refresh/refresh", succeeded=1)
