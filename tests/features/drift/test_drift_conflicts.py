"""`check` reports where the tree says two things at once."""

STEPS = (
    "# Deploy\n\nBuild the image from the main branch and push it to the registry.\n\n"
    "Run the migrations before any new server starts taking traffic.\n\n"
    "Wait ten minutes and watch the error rate.\n\nTell the channel when the release is complete.\n"
)


def skill(name, *triggers, body="", description="Helps."):
    listed = "triggers:\n" + "".join(f'  - "{phrase}"\n' for phrase in triggers) if triggers else ""
    return f"---\nname: {name}\ndescription: {description}\n{listed}---\n{body or f'# {name}'}\n"


def conflicts(project):
    """The errors and warnings."""
    findings = project.json("check")["findings"]
    return {(one["path"], one["line"], one["target"]) for one in findings if one["kind"] == "conflict"}


def test_one_trigger_sent_to_two_targets_is_a_conflict(project):
    table = (
        "| Triggers | Skill | Owner |\n|-|-|-|\n"
        "| refund, invoice | `skills/pay/SKILL.md` | finance |\n"
        "| parcel, Refund | `skills/ship/SKILL.md` | finance |\n"
        "| audit | `skills/pay/SKILL.md`, `skills/stock/SKILL.md` | finance |\n\n"
        "- Adding, renaming or removing a carrier → `skills/ship/SKILL.md`\n"
        "- Adding, renaming or removing a supplier → `skills/stock/SKILL.md`\n"
    )
    project.write(
        {
            "AGENTS.md": table,
            "skills/pay/SKILL.md": skill("pay", "invoice", "audit", description='Use for "help me".'),
            "skills/ship/SKILL.md": skill("ship", "count boxes", description='Use for "help me".'),
            "skills/stock/SKILL.md": skill("stock", "audit", "count boxes"),
            "skills/ingest/SKILL.md": skill("ingest", "file this", body="Pass meetings to meeting-notes."),
            "skills/meeting-notes/SKILL.md": skill("meeting-notes", "file this"),
            ".claude/skills/pay/SKILL.md": skill("pay", "invoice", "audit", description="Pays."),
        }
    )

    assert conflicts(project) == {
        ("AGENTS.md", 4, "skills/ship/SKILL.md"),
        ("skills/stock/SKILL.md", 6, "skills/ship/SKILL.md"),
    }


def test_two_experts_of_one_project_cannot_share_a_name(project):
    project.write(
        {
            "experts/billing/EXPERT.md": skill("billing", body="Invoices."),
            "experts/payments/EXPERT.md": skill("billing", body="Cards."),
            "plugins/web/skills/review/SKILL.md": skill("review", body="Look at the styles."),
            "plugins/data/skills/review/SKILL.md": skill("review", body="Check each query plan."),
            "tests/fixtures/one/EXPERT.md": skill("billing", body="A sample."),
        }
    )

    assert conflicts(project) == {("experts/payments/EXPERT.md", 2, "experts/billing/EXPERT.md")}


def test_copies_conflict_when_their_words_differ_and_not_when_their_dialects_do(project):
    changed = STEPS.replace("ten", "thirty")
    project.write(
        {
            "AGENTS.md": STEPS,
            "CLAUDE.md": changed,
            "api/AGENTS.md": STEPS,
            "api/CLAUDE.md": "# CLAUDE.md\n\nThis file guides Claude Code.\n\n" + STEPS.replace(" the ", "\nthe "),
            "web/AGENTS.md": STEPS,
            "web/CLAUDE.md": "@AGENTS.md\n\nPrefer small components.\n",
            ".agents/skills/deploy/SKILL.md": skill("deploy", body=STEPS),
            ".claude/skills/deploy/SKILL.md": skill("deploy", body=changed),
            ".claude/rules/same.md": "---\npaths: ['**']\n---\n" + STEPS,
            ".cursor/rules/same.mdc": "---\nglobs: **/*\nalwaysApply: false\n---\n" + STEPS,
            ".claude/rules/release.md": STEPS,
            ".cursor/rules/release.mdc": changed,
            ".claude/rules/style.md": "Name every test after the behaviour that it shows.\n",
            ".cursor/rules/style.mdc": "Buttons are blue, and have round corners.\n",
        }
    )

    assert conflicts(project) == {
        ("CLAUDE.md", 7, "AGENTS.md"),
        (".claude/skills/deploy/SKILL.md", 11, ".agents/skills/deploy/SKILL.md"),
        (".cursor/rules/release.mdc", 7, ".claude/rules/release.md"),
    }


def test_a_live_link_to_a_superseded_decision_names_the_successor(project):
    old = "docs/adr/0001-cron.md"
    project.write(
        {
            old: "# Cron\n\nStatus: Superseded by [the queue](0002-queue.md)\n",
            "docs/adr/0002-queue.md": "---\nsuperseded_by: null\n---\n# Queue\n\nSee [cron](0001-cron.md).\n",
            "docs/adr/0003-mesh.md": "# Mesh\n\nStatus: Rejected\n",
            "docs/adr/README.md": "- [Cron](0001-cron.md)\n- [Queue](0002-queue.md)\n",
            "docs/jobs.md": "# Jobs\n\nSchedule work as [decided](adr/0001-cron.md).\n",
            "docs/story.md": "We chose [cron](adr/0001-cron.md),\nwhich is now superseded.\n",
            "docs/now.md": "Use [the queue](adr/0002-queue.md), and [no mesh](adr/0003-mesh.md).\n",
            "docs/archive/jobs.md": "Follow [this](../adr/0001-cron.md).\n",
        }
    )

    (finding,) = (one for one in project.json("check")["findings"] if one["kind"] == "conflict")
    assert (finding["path"], finding["line"], finding["target"]) == ("docs/jobs.md", 3, old)
    assert "docs/adr/0002-queue.md" in finding["fix"]
