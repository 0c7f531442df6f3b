BEGIN TRANSACTION;
CREATE TABLE allowances (account TEXT PRIMARY KEY, day INTEGER NOT NULL, used INTEGER NOT NULL);
CREATE TABLE announcements (
            conversation TEXT NOT NULL, step INTEGER NOT NULL, at REAL NOT NULL, PRIMARY KEY (conversation, step));
CREATE TABLE bindings (
            conversation TEXT NOT NULL, step INTEGER NOT NULL, since REAL NOT NULL,
            PRIMARY KEY (conversation, step));
CREATE TABLE contexts (
            conversation TEXT PRIMARY KEY, worktree TEXT NOT NULL, transcript TEXT NOT NULL,
            window_tokens INTEGER NOT NULL, seen_at REAL NOT NULL);
CREATE TABLE credentials (
            id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, principal TEXT NOT NULL, operator INTEGER NOT NULL,
            agent TEXT NOT NULL, created_at REAL NOT NULL, revoked_at REAL NOT NULL);
CREATE TABLE ledger (
            id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, at REAL NOT NULL,
            principal TEXT NOT NULL, conversation TEXT NOT NULL, window_number INTEGER NOT NULL,
            surface TEXT NOT NULL, tool TEXT NOT NULL, expert TEXT NOT NULL, sections TEXT NOT NULL,
            tokens INTEGER NOT NULL, budget INTEGER NOT NULL, exact INTEGER NOT NULL,
            milliseconds REAL NOT NULL, outcome TEXT NOT NULL);
INSERT INTO "ledger" VALUES(1,'18f659d29d2ac622d2b5f2c421e4',1798723862.29594,'owner','before',1,'cli','page','','["docs/refunds.md#card-fees"]',39,1800,1,583.56,'ok');
CREATE TABLE memories (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, text TEXT NOT NULL, fingerprint TEXT NOT NULL,
            principal TEXT NOT NULL, shared INTEGER NOT NULL, agent TEXT NOT NULL, importance INTEGER NOT NULL,
            status TEXT NOT NULL, superseded_by TEXT NOT NULL, created_at REAL NOT NULL, updated_at REAL NOT NULL,
            mentions INTEGER NOT NULL, uses INTEGER NOT NULL, used_at REAL NOT NULL);
INSERT INTO "memories" VALUES('9fb9f5e9','fact','The warehouse closes at five.','d253f4ec6e6419785936d912','owner',0,'',3,'open','',1.79872386283249926564e+09,1.79872386283249926564e+09,1,0,0.0);
CREATE TABLE nudge_mark (id INTEGER NOT NULL, uid TEXT NOT NULL);
CREATE TABLE nudge_sums (
            facet TEXT PRIMARY KEY, firings INTEGER NOT NULL, conversations INTEGER NOT NULL,
            opened INTEGER NOT NULL);
CREATE TABLE nudge_tempo (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, calls INTEGER NOT NULL,
            since REAL NOT NULL, at REAL NOT NULL, PRIMARY KEY (principal, conversation));
CREATE TABLE nudges (
            uid TEXT PRIMARY KEY, at REAL NOT NULL, principal TEXT NOT NULL, conversation TEXT NOT NULL,
            facet TEXT NOT NULL, delivered INTEGER NOT NULL, path TEXT NOT NULL, sections TEXT NOT NULL, latest INTEGER NOT NULL DEFAULT 1, counted INTEGER NOT NULL DEFAULT 0, opened INTEGER NOT NULL DEFAULT 0);
CREATE TABLE overflows (
            at REAL NOT NULL, conversation TEXT NOT NULL, worktree TEXT NOT NULL, kind TEXT NOT NULL,
            summary TEXT NOT NULL);
CREATE TABLE payloads (id INTEGER PRIMARY KEY, arguments TEXT NOT NULL, text TEXT);
INSERT INTO "payloads" VALUES(1,'{"section": "docs/refunds.md#card-fees"}','docs/refunds.md:5-7 Refunds > Card fees
## Card fees

A partial refund keeps the card fee.
[39 tokens; 39 of 50,000 used]');
CREATE TABLE sent (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, key TEXT NOT NULL,
            PRIMARY KEY (principal, conversation, key));
INSERT INTO "sent" VALUES('owner','before','c0f65a3ecedb4cca9884f010');
CREATE TABLE steps (
            id INTEGER PRIMARY KEY, title TEXT NOT NULL, requirement TEXT NOT NULL, checks TEXT NOT NULL,
            position INTEGER NOT NULL, parent INTEGER NOT NULL, "after" INTEGER NOT NULL, sizes INTEGER NOT NULL,
            primer TEXT NOT NULL, status TEXT NOT NULL, terms TEXT NOT NULL, failures INTEGER NOT NULL,
            attempt INTEGER NOT NULL, holder TEXT NOT NULL, worktree TEXT NOT NULL, base TEXT NOT NULL,
            started_at REAL NOT NULL, alive_at REAL NOT NULL, claimed_at REAL NOT NULL);
INSERT INTO "steps" VALUES(1,'Count the saddles','','["tests"]',1,0,0,0,'','open','{}',0,0,'','','',0.0,0.0,0.0);
CREATE TABLE transitions (
            id INTEGER PRIMARY KEY, step INTEGER NOT NULL, at REAL NOT NULL, actor TEXT NOT NULL, event TEXT NOT NULL,
            "before" TEXT NOT NULL, "after" TEXT NOT NULL, evidence TEXT NOT NULL);
INSERT INTO "transitions" VALUES(1,1,1.79872386348726081848e+09,'owner','added','','open','{}');
CREATE TABLE trust (digest TEXT PRIMARY KEY, at REAL NOT NULL);
INSERT INTO "trust" VALUES('638ca1159a544a3e8b68bf44',1.79872385761197209363e+09);
CREATE TABLE turns (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
            at REAL NOT NULL, PRIMARY KEY (principal, conversation, name));
CREATE TABLE upkeep_dismissals (key TEXT PRIMARY KEY);
CREATE TABLE upkeep_reports (root TEXT PRIMARY KEY, report TEXT NOT NULL, work TEXT NOT NULL);
CREATE TABLE usage_conversations (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, first_at REAL NOT NULL, last_at REAL NOT NULL,
            last_id INTEGER NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, reads INTEGER NOT NULL,
            read_tokens INTEGER NOT NULL, windows INTEGER NOT NULL, PRIMARY KEY (principal, conversation));
CREATE TABLE usage_documents (
            path TEXT PRIMARY KEY, sent INTEGER NOT NULL, tokens INTEGER NOT NULL, opened INTEGER NOT NULL,
            listed INTEGER NOT NULL);
CREATE TABLE usage_mark (folded_id INTEGER NOT NULL);
INSERT INTO "usage_mark" VALUES(0);
CREATE TABLE usage_tools (
            surface TEXT NOT NULL, tool TEXT NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL,
            estimates INTEGER NOT NULL, PRIMARY KEY (surface, tool));
CREATE TABLE windows (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, number INTEGER NOT NULL,
            used INTEGER NOT NULL, pushed INTEGER NOT NULL, at REAL NOT NULL, checkpoint TEXT NOT NULL DEFAULT '{}',
            PRIMARY KEY (principal, conversation));
INSERT INTO "windows" VALUES('owner','before',1,39,0,1.79872386229647850987e+09,'{}');
CREATE INDEX ledger_at ON ledger (at);
CREATE INDEX ledger_conversation ON ledger (conversation, at);
CREATE INDEX memories_kind ON memories (status, kind);
CREATE INDEX memories_fingerprint ON memories (fingerprint);
CREATE INDEX nudges_at ON nudges (at);
CREATE INDEX nudges_facet ON nudges (facet, at);
CREATE INDEX nudges_conversation ON nudges (conversation);
CREATE INDEX steps_status ON steps (status);
CREATE INDEX transitions_step ON transitions (step);
CREATE INDEX usage_conversations_last ON usage_conversations (last_id);
CREATE INDEX nudges_latest ON nudges (conversation, latest);
CREATE INDEX nudges_uncounted ON nudges (principal, conversation) WHERE counted = 0;
COMMIT;
PRAGMA user_version = 10;
