"""An OpenAPI or Swagger file is a document with a section for each operation, whatever it is called."""

import json
import re

import pytest
import yaml
from support import ids

SECRET = "swordfish77"
FERRY = {
    "openapi": "3.1.0",
    "info": {"title": "Ferry API", "description": "Books crossings \U0001f6a2. Be kind."},
    "paths": {
        "/tickets/{id}": {
            "get": {"summary": "Show a ticket"},
            "delete": {"summary": "Cancel a ticket", "operationId": "cancelTicket", "description": "Refunds the fare."},
        },
        "/oauth/token": {
            "post": {
                "description": "Grants a boarding pass.",
                "parameters": [
                    {"example": SECRET, "name": "api_key", "description": "Issued by the purser."},
                    {"example": "starboard", "name": "side"},
                ],
                "requestBody": {"example": {"password": SECRET, "credentials": {"code": SECRET}}},
            }
        },
    },
    "components": {
        "schemas": {
            "Login": {
                "properties": {
                    "password": {"description": "Twelve letters.", "default": SECRET, "examples": [SECRET]},
                    "word": {"format": "password", "example": SECRET},
                }
            }
        }
    },
}
SAVED = {
    "YAML": ("ferry.yml", "# A comment\n---\n" + yaml.safe_dump(FERRY, sort_keys=False)),
    "sorted YAML": ("ferry.yaml", yaml.safe_dump(FERRY)),
    "JSON with tabs": ("ferry.json", "\ufeff" + json.dumps(FERRY, indent="\t").replace("\n", "\r\n")),
    "sorted JSON": ("ferry.json", json.dumps(FERRY, indent=2, sort_keys=True)),
    "JSON on one line": ("ferry.json", json.dumps(FERRY)),
}
each_way = pytest.mark.parametrize(("path", "text"), SAVED.values(), ids=SAVED)


@each_way
def test_an_operation_is_a_section(project, path, text):
    project.write({path: text})
    assert ids(project.api.route("cancel a ticket"))[0] == f"{path}#delete-tickets-id"
    paged = project.api.page(f"{path}#cancelTicket").text
    assert "Refunds the fare." in paged
    assert "Show a ticket" not in paged
    assert project.json("status")["problems"] == []


@each_way
def test_secret_samples_are_not_quoted_but_their_descriptions_are(project, path, text):
    project.write({path: text})
    tasks = ("boarding pass purser starboard credentials code", "login password word twelve letters examples default")
    quoted = "".join(project.api.route(task, budget=5000).text for task in tasks)
    assert all(words in quoted for words in ("boarding pass", "Issued by the purser", "starboard", "Twelve letters"))
    assert SECRET not in quoted
    assert ids(project.api.route(SECRET)) == []


def test_a_parameters_description_is_quoted_with_its_name(project):
    parameters = [{"name": f"deck{n}", "x-note": "filler " * 60, "description": f"Holds cargo{n}."} for n in range(9)]
    specification = {"swagger": "2.0", "paths": {"/decks": {"get": {"parameters": parameters}}}}
    reply = project.write({"a.json": json.dumps(specification, indent=1)}).api.route("cargo7")
    assert '"name": "deck7"' in reply.text


def test_other_json_and_yaml_are_no_documents(project):
    project.write({"package.json": '{"name": "a", "dependencies": {"swagger": "2.0.1"}}'})
    project.write({".github/workflows/openapi.yml": "name: Lint\n", "app.yaml": "host: a\nswagger:\n  enabled: true\n"})
    status = project.json("status")
    assert (status["documents"], status["skipped"], status["unread"]) == (0, [], [])


def test_a_file_that_is_edited_into_a_specification_is_found_at_once(project):
    assert ids(project.write({"ferry.yml": "# To do\n"}).api.route("cancel a ticket")) == []
    project.write(dict([SAVED["YAML"]]))
    assert ids(project.api.route("cancel a ticket"))[0] == "ferry.yml#delete-tickets-id"


def test_a_broken_specification_is_named_and_served_as_far_as_it_parses(project):
    project.write({"a.yaml": "openapi: 3.0.0\npaths:\n  /oars:\n    get:\n      summary: Count: oars\n"})
    (problem,) = project.json("status")["problems"]
    assert problem["path"] == "a.yaml"
    assert "does not parse at line 5" in problem["reason"]
    assert ids(project.api.route("oars"))[0] == "a.yaml#get-oars"


def test_the_ids_of_a_data_file_name_the_same_text_when_it_is_a_specification(project):
    paths = "paths:\n" + "".join(f"  /berth{n}:\n    get:\n      summary: Show berth {n}\n" for n in range(400))
    project.write({"skills/port/SKILL.md": "# Port\n", "skills/port/api.yaml": f"openapi: 3.0.0\n{paths}"})
    project.write({"skills/port/old.yaml": f"version: 3.0.0\n{paths}"})
    for selector in ("#~2", "#~3", ":10-12"):
        now, as_data = (project.api.page(f"skills/port/{name}.yaml{selector}", budget=8000) for name in ("api", "old"))
        assert re.findall(r"(?m)^ .*", now.text) == re.findall(r"(?m)^ .*", as_data.text) != []
    assert "openapi: 3.0.0" in project.api.page("skills/port/api.yaml").text
