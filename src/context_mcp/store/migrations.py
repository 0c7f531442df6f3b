"""The store's schema, as ordered steps. A released step never changes: add another."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE ledger (
            id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, at REAL NOT NULL,
            principal TEXT NOT NULL, conversation TEXT NOT NULL, window_number INTEGER NOT NULL,
            surface TEXT NOT NULL, tool TEXT NOT NULL, expert TEXT NOT NULL, sections TEXT NOT NULL,
            tokens INTEGER NOT NULL, budget INTEGER NOT NULL, exact INTEGER NOT NULL,
            milliseconds REAL NOT NULL, outcome TEXT NOT NULL)""",
        "CREATE INDEX ledger_at ON ledger (at)",
        # Apart from the figures, so that text can expire and totals scan little.
        "CREATE TABLE payloads (id INTEGER PRIMARY KEY, arguments TEXT NOT NULL, text TEXT)",
        """CREATE TABLE windows (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, number INTEGER NOT NULL,
            used INTEGER NOT NULL, pushed INTEGER NOT NULL, at REAL NOT NULL,
            PRIMARY KEY (principal, conversation))""",
        """CREATE TABLE sent (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, key TEXT NOT NULL,
            PRIMARY KEY (principal, conversation, key))""",
        "CREATE TABLE trust (digest TEXT PRIMARY KEY, at REAL NOT NULL)",
    ),
    (
        "CREATE INDEX ledger_conversation ON ledger (conversation, at)",
        # What the previous window had loaded and edited, as JSON.
        "ALTER TABLE windows ADD COLUMN checkpoint TEXT NOT NULL DEFAULT '{}'",
        # `principal` is empty for what a scheduled run wrote, and `agent` for what is meant for all agents.
        """CREATE TABLE memories (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, text TEXT NOT NULL, fingerprint TEXT NOT NULL,
            principal TEXT NOT NULL, shared INTEGER NOT NULL, agent TEXT NOT NULL, importance INTEGER NOT NULL,
            status TEXT NOT NULL, superseded_by TEXT NOT NULL, created_at REAL NOT NULL, updated_at REAL NOT NULL,
            mentions INTEGER NOT NULL, uses INTEGER NOT NULL, used_at REAL NOT NULL)""",
        "CREATE INDEX memories_kind ON memories (status, kind)",
        "CREATE INDEX memories_fingerprint ON memories (fingerprint)",
    ),
    (
        """CREATE TABLE nudge_tempo (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, calls INTEGER NOT NULL,
            since REAL NOT NULL, at REAL NOT NULL, PRIMARY KEY (principal, conversation))""",
        """CREATE TABLE nudges (
            uid TEXT PRIMARY KEY, at REAL NOT NULL, principal TEXT NOT NULL, conversation TEXT NOT NULL,
            facet TEXT NOT NULL, delivered INTEGER NOT NULL, path TEXT NOT NULL, sections TEXT NOT NULL)""",
        "CREATE INDEX nudges_at ON nudges (at)",
        "CREATE INDEX nudges_facet ON nudges (facet, at)",
        "CREATE INDEX nudges_conversation ON nudges (conversation)",
    ),
    (
        """CREATE TABLE turns (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
            at REAL NOT NULL, PRIMARY KEY (principal, conversation, name))""",
    ),
    (
        # `checks`, `terms` and `evidence` are JSON. Zero stands for no step.
        """CREATE TABLE steps (
            id INTEGER PRIMARY KEY, title TEXT NOT NULL, requirement TEXT NOT NULL, checks TEXT NOT NULL,
            position INTEGER NOT NULL, parent INTEGER NOT NULL, "after" INTEGER NOT NULL, sizes INTEGER NOT NULL,
            primer TEXT NOT NULL, status TEXT NOT NULL, terms TEXT NOT NULL, failures INTEGER NOT NULL,
            attempt INTEGER NOT NULL, holder TEXT NOT NULL, worktree TEXT NOT NULL, base TEXT NOT NULL,
            started_at REAL NOT NULL, alive_at REAL NOT NULL, claimed_at REAL NOT NULL)""",
        "CREATE INDEX steps_status ON steps (status)",
        """CREATE TABLE transitions (
            id INTEGER PRIMARY KEY, step INTEGER NOT NULL, at REAL NOT NULL, actor TEXT NOT NULL, event TEXT NOT NULL,
            "before" TEXT NOT NULL, "after" TEXT NOT NULL, evidence TEXT NOT NULL)""",
        "CREATE INDEX transitions_step ON transitions (step)",
        """CREATE TABLE bindings (
            conversation TEXT NOT NULL, step INTEGER NOT NULL, since REAL NOT NULL,
            PRIMARY KEY (conversation, step))""",
        """CREATE TABLE contexts (
            conversation TEXT PRIMARY KEY, worktree TEXT NOT NULL, transcript TEXT NOT NULL,
            window_tokens INTEGER NOT NULL, seen_at REAL NOT NULL)""",
        """CREATE TABLE overflows (
            at REAL NOT NULL, conversation TEXT NOT NULL, worktree TEXT NOT NULL, kind TEXT NOT NULL,
            summary TEXT NOT NULL)""",
    ),
    (
        # Shell commands that a hook has seen, and that are about to start a step. Zero stands for any.
        """CREATE TABLE announcements (
            conversation TEXT NOT NULL, step INTEGER NOT NULL, at REAL NOT NULL, PRIMARY KEY (conversation, step))""",
    ),
    (
        # Running sums of the ledger's rows up to `folded_id`.
        "CREATE TABLE usage_mark (folded_id INTEGER NOT NULL)",
        "INSERT INTO usage_mark (folded_id) VALUES (0)",
        """CREATE TABLE usage_tools (
            surface TEXT NOT NULL, tool TEXT NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL,
            estimates INTEGER NOT NULL, PRIMARY KEY (surface, tool))""",
        """CREATE TABLE usage_conversations (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, first_at REAL NOT NULL, last_at REAL NOT NULL,
            last_id INTEGER NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, reads INTEGER NOT NULL,
            read_tokens INTEGER NOT NULL, windows INTEGER NOT NULL, PRIMARY KEY (principal, conversation))""",
        "CREATE INDEX usage_conversations_last ON usage_conversations (last_id)",
        """CREATE TABLE usage_documents (
            path TEXT PRIMARY KEY, sent INTEGER NOT NULL, tokens INTEGER NOT NULL, opened INTEGER NOT NULL,
            listed INTEGER NOT NULL)""",
    ),
    (
        # `principal` is empty for a scheduled role, and `revoked_at` zero while the token is good.
        """CREATE TABLE credentials (
            id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, principal TEXT NOT NULL, operator INTEGER NOT NULL,
            agent TEXT NOT NULL, created_at REAL NOT NULL, revoked_at REAL NOT NULL)""",
        "CREATE TABLE allowances (account TEXT PRIMARY KEY, day INTEGER NOT NULL, used INTEGER NOT NULL)",
    ),
    (
        # `latest` is cleared once a later firing of the facet in that conversation has been counted.
        "ALTER TABLE nudges ADD COLUMN latest INTEGER NOT NULL DEFAULT 1",
        "ALTER TABLE nudges ADD COLUMN counted INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE nudges ADD COLUMN opened INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX nudges_latest ON nudges (conversation, latest)",
        "CREATE INDEX nudges_uncounted ON nudges (principal, conversation) WHERE counted = 0",
        """CREATE TABLE nudge_sums (
            facet TEXT PRIMARY KEY, firings INTEGER NOT NULL, conversations INTEGER NOT NULL,
            opened INTEGER NOT NULL)""",
        "CREATE TABLE nudge_mark (id INTEGER NOT NULL, uid TEXT NOT NULL)",
    ),
    (
        # `root` is a digest of the worktree's path. `report` and `work` are JSON.
        "CREATE TABLE upkeep_reports (root TEXT PRIMARY KEY, report TEXT NOT NULL, work TEXT NOT NULL)",
        "CREATE TABLE upkeep_dismissals (key TEXT PRIMARY KEY)",
    ),
    (
        "ALTER TABLE ledger ADD COLUMN client TEXT NOT NULL DEFAULT ''",
        # The sections whose text a reply held, with the tokens of each, as JSON. Empty in rows from before this step.
        "ALTER TABLE ledger ADD COLUMN sent TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX ledger_tokens ON ledger (tokens, id)",
        "ALTER TABLE usage_conversations ADD COLUMN estimates INTEGER NOT NULL DEFAULT 0",
        # The first call that had a task, or zero.
        "ALTER TABLE usage_conversations ADD COLUMN task_id INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE usage_families (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, first_at REAL NOT NULL, last_at REAL NOT NULL,
            last_id INTEGER NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, reads INTEGER NOT NULL,
            read_tokens INTEGER NOT NULL, windows INTEGER NOT NULL, estimates INTEGER NOT NULL,
            task_id INTEGER NOT NULL, PRIMARY KEY (principal, conversation))""",
        "CREATE INDEX usage_families_last ON usage_families (last_id)",
        "CREATE INDEX usage_families_tokens ON usage_families (tokens, last_id)",
        """CREATE TABLE usage_sections (
            path TEXT NOT NULL, section TEXT NOT NULL, sent INTEGER NOT NULL, tokens INTEGER NOT NULL,
            listed INTEGER NOT NULL, PRIMARY KEY (path, section)) WITHOUT ROWID""",
        # Each document of each call, with what became of it and its share of the tokens.
        """CREATE TABLE usage_calls (
            path TEXT NOT NULL, at REAL NOT NULL, id INTEGER NOT NULL, kind TEXT NOT NULL, share INTEGER NOT NULL,
            PRIMARY KEY (path, at, id)) WITHOUT ROWID""",
        "CREATE TABLE usage_zones (zone TEXT PRIMARY KEY, folded_id INTEGER NOT NULL)",
        """CREATE TABLE usage_days (
            zone TEXT NOT NULL, split TEXT NOT NULL, starts INTEGER NOT NULL, name TEXT NOT NULL,
            ends INTEGER NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, estimates INTEGER NOT NULL,
            most INTEGER NOT NULL, PRIMARY KEY (zone, split, starts, name)) WITHOUT ROWID""",
        "UPDATE usage_mark SET folded_id = 0",  # The next reader sums every row again.
    ),
)
