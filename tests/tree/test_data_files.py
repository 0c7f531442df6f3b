"""Data files are found by their columns and keys, and their secrets are never quoted."""

import pytest
from support import ids

MANIFEST = {"m/EXPERT.md": "# Shipping\n"}
SECRET = "swordfish77"
STRIPE = "sk_" + "live_" + "4eC39HqLyjWDarjtT1zdp7dc"


@pytest.mark.parametrize(
    "table",
    [
        'sku,surcharge\nA1,"Bolts, nuts, washers, screws, pins"\n',
        "weight;surcharge\n0,5;4,95\n1,5;6,95\n",
        "weight\tsurcharge\n0,5\ta; b; c; d; e\n",
        "Rates for the year\n\nzone,weight,surcharge\nA,1,2\nB,3,4\n",
        "Rates for the year,,\nzone,weight,surcharge\nA,1,2\n",
        "sep=;\r\nweight;surcharge\r\n0,5;4,95\r\n",
        '\ufeff"zone","fuel\nsurcharge"\n"A","1,2,3,4,5"\n',
        "surcharge\n4\n5\n",
    ],
)
def test_a_table_is_found_by_its_header_however_it_was_saved(project, table):
    project.write({**MANIFEST, "m/t.csv": table})
    assert ids(project.api.route("surcharge")) == ["m/t.csv"]


SETTINGS = {
    "a known prefix": ("c.yaml", f"gateway: {STRIPE}\n", STRIPE),
    "a key's name": ("c.yaml", f"gateway_password: {SECRET}\n", SECRET),
    "spaces in the value": ("c.yaml", f"gateway_passphrase: correct {SECRET} staple\n", SECRET),
    "a block": ("c.yaml", f"gateway_secret: |\n  one\n\n  {SECRET}\n", SECRET),
    "a list": ("c.yaml", f"gateway_tokens: 3\ngateway_secrets:\n- {SECRET}\n", SECRET),
    "a variable": ("c.yaml", f"gateway:\n  - name: DB_PASSWORD\n    value: {SECRET}\n", SECRET),
    "one line of JSON": ("c.json", f'{{"gateway": "a", "apiKey": "x\\" {SECRET}", "b": 1}}', SECRET),
    "TOML's long string": ("c.toml", f'gateway_secret = """\n{SECRET}\n"""\n', SECRET),
    "XML": ("c.xml", f'<a>\ngateway="1"<password>{SECRET}</password></a>', SECRET),
    "an address": ("c.ini", f"gateway = postgres://app:{SECRET}@db/shop\n", SECRET),
    "a random string": ("c.yaml", "gateway: Zx81KqPw0mT7vB3nLr5YcH9d2F\n", "Zx81KqPw0m"),
    "a column": ("c.csv", f'gateway,password\nA,"x,""{SECRET}"\n', SECRET),
    "a row": ("c.csv", f"gateway,value\napi_key,{SECRET}\n", SECRET),
}


@pytest.mark.parametrize("included", [False, True], ids=["packaged", "included"])
@pytest.mark.parametrize(("name", "text", "secret"), SETTINGS.values(), ids=SETTINGS)
def test_a_secret_value_is_neither_quoted_nor_searched(project, name, text, secret, included):
    project.write({f"m/{name}": text})
    if included:
        project.configure('include = ["m/*"]')
    else:
        project.write(MANIFEST)
    for budget in (None, 2000):
        reply = project.api.route("gateway", budget=budget)
        assert f"m/{name}" in ids(reply)
        assert secret not in reply.text
    assert f"m/{name}" not in ids(project.api.route(secret))


def test_ordinary_values_beside_a_secret_are_quoted_and_the_file_can_still_be_paged(project):
    text = f"gateway: harbourpay\nmax_tokens: 4096\nauth: true\npassword: {SECRET}\nregion: eu-west\n"
    project.write({**MANIFEST, "m/c.yaml": text})
    quoted = project.api.route("gateway max_tokens auth password region", budget=2000).text
    assert [word for word in ("harbourpay", "4096", "true", "[redacted]", "eu-west") if word not in quoted] == []
    assert text in project.api.page("m/c.yaml").text
