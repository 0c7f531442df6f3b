BEGIN TRANSACTION;
CREATE TABLE allowances (account TEXT PRIMARY KEY, day INTEGER NOT NULL, used INTEGER NOT NULL);
CREATE TABLE announcements (
            conversation TEXT NOT NULL, step INTEGER NOT NULL, at REAL NOT NULL, PRIMARY KEY (conversation, step));
CREATE TABLE bindings (
            conversation TEXT NOT NULL, step INTEGER NOT NULL, since REAL NOT NULL,
            PRIMARY KEY (conversation, step));
INSERT INTO "bindings" VALUES('one',1,1.79872283806538081174e+09);
CREATE TABLE contexts (
            conversation TEXT PRIMARY KEY, worktree TEXT NOT NULL, transcript TEXT NOT NULL,
            window_tokens INTEGER NOT NULL, seen_at REAL NOT NULL);
INSERT INTO "contexts" VALUES('one','/example/harbour','',0,1.79872283837389922147e+09);
CREATE TABLE credentials (
            id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, principal TEXT NOT NULL, operator INTEGER NOT NULL,
            agent TEXT NOT NULL, created_at REAL NOT NULL, revoked_at REAL NOT NULL);
INSERT INTO "credentials" VALUES('29460def14d5','c139a4a2c64b0fda13e5ada9688be8bb0d8be7d6539f0980262a4ccbffc70cf4','other',0,'',1.79872283974765372277e+09,1.79872283983115434651e+09);
CREATE TABLE ledger (
            id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, at REAL NOT NULL,
            principal TEXT NOT NULL, conversation TEXT NOT NULL, window_number INTEGER NOT NULL,
            surface TEXT NOT NULL, tool TEXT NOT NULL, expert TEXT NOT NULL, sections TEXT NOT NULL,
            tokens INTEGER NOT NULL, budget INTEGER NOT NULL, exact INTEGER NOT NULL,
            milliseconds REAL NOT NULL, outcome TEXT NOT NULL, client TEXT NOT NULL DEFAULT '', sent TEXT NOT NULL DEFAULT '');
INSERT INTO "ledger" VALUES(1,'18f658e36ae704095abf66728f3d',1.79872283495545744894e+09,'owner','one',1,'cli','route','billing','["experts/billing/refunds.md#partial-refunds", "experts/billing/EXPERT.md#billing", "experts/billing/INDEX.md#billing-index", "experts/billing/refunds.md#full-refunds", "experts/billing/fees.yaml", "experts/billing/refunds.md#discounted-orders", "experts/billing/refunds.md#refunds"]',423,600,1,176.36,'ok','','{"experts/billing/refunds.md#partial-refunds": 47, "experts/billing/EXPERT.md#billing": 28, "experts/billing/INDEX.md#billing-index": 34, "experts/billing/refunds.md#full-refunds": 43, "experts/billing/refunds.md#discounted-orders": 65, "experts/billing/refunds.md#refunds": 40}');
INSERT INTO "ledger" VALUES(2,'18f658e3803f8e2ca224579e5f6d',1.79872283531357192998e+09,'owner','',0,'cli','open_manifest','billing','["experts/billing/EXPERT.md#", "experts/billing/EXPERT.md#billing", "experts/billing/EXPERT.md#always-true", "experts/billing/EXPERT.md#not-here"]',325,900,1,182.67,'ok','','{"experts/billing/EXPERT.md#": 47, "experts/billing/EXPERT.md#billing": 29, "experts/billing/EXPERT.md#always-true": 63, "experts/billing/EXPERT.md#not-here": 26}');
INSERT INTO "ledger" VALUES(3,'18f658e38d8d714c3233ad1aa42f',1.79872283553683686256e+09,'owner','one',1,'cli','page','','["experts/billing/refunds.md#partial-refunds", "experts/billing/refunds.md#discounted-orders"]',143,1800,1,65.99,'ok','','{"experts/billing/refunds.md#partial-refunds": 47, "experts/billing/refunds.md#discounted-orders": 66}');
INSERT INTO "ledger" VALUES(4,'18f658e39b6f7a974f36e7343433',1.79872283576969981197e+09,'owner','',0,'cli','rules','','[".cursor/rules/ledger.mdc#ledger-tables"]',83,1200,1,83.22,'ok','','{".cursor/rules/ledger.mdc#ledger-tables": 30}');
INSERT INTO "ledger" VALUES(5,'18f658e3aebcc2682c66af2ed841',1.79872283609353327753e+09,'owner','',0,'cli','brief','','[".cursor/rules/ledger.mdc#ledger-tables", "experts/billing/refunds.md#partial-refunds", "experts/billing/EXPERT.md#billing", "experts/billing/INDEX.md#billing-index", "experts/billing/refunds.md#full-refunds", "experts/billing/fees.yaml", "experts/billing/refunds.md#discounted-orders", "experts/billing/refunds.md#refunds", "experts/billing/EXPERT.md#always-true", "experts/billing/chargebacks.md#after-the-ruling", "experts/billing/chargebacks.md#chargebacks"]',930,2400,1,195.59,'ok','','{".cursor/rules/ledger.mdc#ledger-tables": 30, "experts/billing/refunds.md#partial-refunds": 47, "experts/billing/EXPERT.md#billing": 28, "experts/billing/INDEX.md#billing-index": 133, "experts/billing/refunds.md#full-refunds": 43, "experts/billing/fees.yaml": 94, "experts/billing/refunds.md#discounted-orders": 65, "experts/billing/refunds.md#refunds": 40, "experts/billing/EXPERT.md#always-true": 65, "experts/billing/chargebacks.md#after-the-ruling": 42, "experts/billing/chargebacks.md#chargebacks": 37, "AGENTS.md#house-rules": 44}');
INSERT INTO "ledger" VALUES(6,'18f658e3b6989f9a15e64cbfea35',1.79872283622538471224e+09,'owner','',0,'cli','actions','','[]',17,800,1,9.71,'ok','','{}');
INSERT INTO "ledger" VALUES(7,'18f658e3d65e1b45a416abb36a1c',1.79872283675841951365e+09,'owner','one',1,'cli','nudge','','["docs/ops/deploying.md#release-hours"]',34,600,1,76.87,'ok','','{}');
INSERT INTO "ledger" VALUES(8,'18f658e41b0ab267bdc3bf7fa51f',1.79872283791057968136e+09,'owner','',0,'cli','step','','[]',143,2400,1,84.24,'ok','','{"AGENTS.md#house-rules": 44}');
INSERT INTO "ledger" VALUES(9,'18f658e42b695dbd2cd903fb36f0',1.79872283818522024157e+09,'owner','',0,'cli','step','','[]',130,2400,1,110.87,'ok','','{"AGENTS.md#house-rules": 44}');
INSERT INTO "ledger" VALUES(10,'18f658e436f210b2d7e057c07431',1.79872283837872552867e+09,'owner','one',1,'read','read','','["README.md"]',200,0,0,0.0,'ok','claude','{}');
INSERT INTO "ledger" VALUES(11,'18f658e4692d2257846f6a1ce1bb',1.79872283922145748133e+09,'','',0,'cli','step','','["docs/ops/runbooks/payment-webhooks.mdx#payment-webhooks-are-failing", "docs/ops/runbooks/payment-webhooks.mdx#find-the-cause", "docs/ops/runbooks/payment-webhooks.mdx#replay-missed-events", "experts/support/EXPERT.md#always-true", "docs/ops/README.md#operations", "docs/ops/deploying.md#rolling-back", "experts/support/compatibility.md#brake-fluid", "experts/billing/INDEX.md#billing-index", "experts/billing/refunds.md#refunds", "experts/support/tickets.md#safety-reports"]',1072,8000,1,22.5,'ok','','{"docs/ops/runbooks/payment-webhooks.mdx#payment-webhooks-are-failing": 55, "docs/ops/runbooks/payment-webhooks.mdx#find-the-cause": 76, "docs/ops/runbooks/payment-webhooks.mdx#replay-missed-events": 53, "experts/support/EXPERT.md#always-true": 73, "docs/ops/README.md#operations": 84, "docs/ops/deploying.md#rolling-back": 50, "experts/support/compatibility.md#brake-fluid": 51, "experts/billing/INDEX.md#billing-index": 133, "experts/billing/refunds.md#refunds": 40, "experts/support/tickets.md#safety-reports": 51, "AGENTS.md#house-rules": 44}');
INSERT INTO "ledger" VALUES(12,'18f658e4faf4b5514a7192a445c1',1.79872284166723847391e+09,'owner','',0,'cli','boot','','[]',259,1500,1,331.06,'ok','claude','{}');
CREATE TABLE memories (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, text TEXT NOT NULL, fingerprint TEXT NOT NULL,
            principal TEXT NOT NULL, shared INTEGER NOT NULL, agent TEXT NOT NULL, importance INTEGER NOT NULL,
            status TEXT NOT NULL, superseded_by TEXT NOT NULL, created_at REAL NOT NULL, updated_at REAL NOT NULL,
            mentions INTEGER NOT NULL, uses INTEGER NOT NULL, used_at REAL NOT NULL);
INSERT INTO "memories" VALUES('54749ddc','fact','The warehouse closes at five.','d253f4ec6e6419785936d912','owner',0,'',3,'open','',1.79872283688702154155e+09,1.79872283688702154155e+09,1,0,0.0);
INSERT INTO "memories" VALUES('a362fcbb','task','Count the saddles','de3ca4c5d490de9146e87c92','owner',1,'',3,'done','',1.79872283700968837736e+09,1.79872283700968837736e+09,1,0,0.0);
INSERT INTO "memories" VALUES('20d97108','failure','`plan run` in harbour failed: Step 2 is open: check fail: exit 1. `context-mcp plan show` has the evidence.','ec3df1c334fdee79ceb4a3d1','',1,'',4,'open','',1.79872283945907020566e+09,1.79872283945907020566e+09,1,0,0.0);
CREATE TABLE nudge_mark (id INTEGER NOT NULL, uid TEXT NOT NULL);
INSERT INTO "nudge_mark" VALUES(12,'18f658e4faf4b5514a7192a445c1');
CREATE TABLE nudge_sums (
            facet TEXT PRIMARY KEY, firings INTEGER NOT NULL, conversations INTEGER NOT NULL,
            opened INTEGER NOT NULL);
INSERT INTO "nudge_sums" VALUES('releases',1,1,0);
CREATE TABLE nudge_tempo (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, calls INTEGER NOT NULL,
            since REAL NOT NULL, at REAL NOT NULL, PRIMARY KEY (principal, conversation));
INSERT INTO "nudge_tempo" VALUES('owner','one',1,1.79872283669195270538e+09,1.79872283838111281391e+09);
CREATE TABLE nudges (
            uid TEXT PRIMARY KEY, at REAL NOT NULL, principal TEXT NOT NULL, conversation TEXT NOT NULL,
            facet TEXT NOT NULL, delivered INTEGER NOT NULL, path TEXT NOT NULL, sections TEXT NOT NULL, latest INTEGER NOT NULL DEFAULT 1, counted INTEGER NOT NULL DEFAULT 0, opened INTEGER NOT NULL DEFAULT 0);
INSERT INTO "nudges" VALUES('dd078d89453fe75a03f1d910',1.79872283669195270538e+09,'owner','one','releases',1,'docs/ops/deploying.md','["docs/ops/deploying.md#release-hours"]',1,1,0);
CREATE TABLE overflows (
            at REAL NOT NULL, conversation TEXT NOT NULL, worktree TEXT NOT NULL, kind TEXT NOT NULL,
            summary TEXT NOT NULL);
CREATE TABLE payloads (id INTEGER PRIMARY KEY, arguments TEXT NOT NULL, text TEXT);
INSERT INTO "payloads" VALUES(1,'{"task": "does a partial refund return the card fee"}','Expert: billing (165) - route "card fee, refund" in experts/billing/EXPERT.md
1. experts/billing/refunds.md#partial-refunds (113) whole, without subsections
13: A partial refund keeps the original card fee. The provider credits none of it, and we never deduct it from what the
14: customer receives. Refund by order line, so that the credit note shows the right VAT.
2. experts/billing/EXPERT.md#billing (118) whole, without subsections
9: Billing covers everything after a card is authorised. The bookkeeper owns it. The [index](INDEX.md) lists its documents.
3. experts/billing/INDEX.md#billing-index (123)
3: | File | What it answers |
5: | [refunds.md](refunds.md) | Full and partial refunds, approval limits, refunds that fail |
4. experts/billing/refunds.md#full-refunds (43) whole
8: Give back the goods and the standard delivery charge. The extra paid for express delivery is returned only when the
9: parcel was late. The provider credits us its percentage fee and keeps the fixed part.
5. experts/billing/fees.yaml (82)
6. experts/billing/refunds.md#discounted-orders (66) whole
18: Spread an order-wide discount over the lines in proportion to their price, and round in the customer''s favour. With €10
19: off a €60 cassette and a €40 chain, the chain is worth €36. `refundableCents` in `src/billing/refund.ts` does this.
7. experts/billing/refunds.md#refunds (318) whole, without subsections
3: A refund returns captured money to the customer. An order that has not shipped has only an authorisation, so void that
4: instead: it is free and takes effect at once.
`context-mcp page SECTION` reads more.
[423 tokens; 423 of 50,000 used]');
INSERT INTO "payloads" VALUES(2,'{"expert": "billing"}','Expert billing: experts/billing/EXPERT.md
---
name: billing
description: Money in and out of the shop, from card payments and refunds to disputes, invoices and VAT.
triggers: [refund, chargeback, invoice, credit note, VAT, card fee]
---

# Billing

Billing covers everything after a card is authorised. The bookkeeper owns it. The [index](INDEX.md) lists its documents.

## Always true

- Every movement of money is a new entry in the [ledger](../../docs/adr/0007-ledger.md).
- Money goes back the way it came, never to another card or account.
- Rates and fees come from the data files here. Do not quote them from memory.

## Not here

Whether a customer may send a part back is a question for [support](../support/EXPERT.md).

Beneath it (tokens):
- UNLISTED experts/billing/tips.md (8) Couriers take none.
- experts/billing/chargebacks.md (208) Deadlines and evidence for disputed card payments
- experts/billing/INDEX.md (123)
- experts/billing/invoices.md (201) Invoice numbers, credit notes, VAT for consumers and workshops
- experts/billing/refunds.md (318) Full and partial refunds, approval limits, refunds that fail
- experts/billing/fees.yaml (82) What the payment provider charges for each method
- experts/billing/vat-rates.csv (76) The VAT rate that we apply in each country
[325 tokens; 325 in all]');
INSERT INTO "payloads" VALUES(3,'{"section": "experts/billing/refunds.md#partial-refunds", "again": true}','experts/billing/refunds.md:11-20 Refunds > Partial refunds
## Partial refunds

A partial refund keeps the original card fee. The provider credits none of it, and we never deduct it from what the
customer receives. Refund by order line, so that the credit note shows the right VAT.

### Discounted orders

Spread an order-wide discount over the lines in proportion to their price, and round in the customer''s favour. With €10
off a €60 cassette and a €40 chain, the chain is worth €36. `refundableCents` in `src/billing/refund.ts` does this.

[143 tokens; 566 of 50,000 used]');
INSERT INTO "payloads" VALUES(4,'{"files": ["src/billing/ledger.sql"]}','Rules for these files, most specific first:

.cursor/rules/ledger.mdc (binding; src/billing/**/*.sql matches src/billing/ledger.sql; enforced by the grants in src/billing/ledger.sql):
# Ledger tables

Never grant `UPDATE` or `DELETE` on `ledger_entry`. A mistake is put right by a second, reversing entry.

[83 tokens; 83 in all]');
INSERT INTO "payloads" VALUES(5,'{"task": "does a partial refund return the card fee", "files": ["src/billing/ledger.sql"]}','does a partial refund return the card fee

Files: `src/billing/ledger.sql`

Rules for these files, most specific first:

.cursor/rules/ledger.mdc (binding; src/billing/**/*.sql matches src/billing/ledger.sql; enforced by the grants in src/billing/ledger.sql):
# Ledger tables

Never grant `UPDATE` or `DELETE` on `ledger_entry`. A mistake is put right by a second, reversing entry.

Throughout the task:
- Money is a whole number of euro cents, never a float.
- Times are stored in UTC. Cut-offs and opening hours are in warehouse time.
- Keep customer names and addresses out of logs and commit messages.

These sections bear on the task.
1. experts/billing/refunds.md#partial-refunds (113) whole, without subsections
13: A partial refund keeps the original card fee. The provider credits none of it, and we never deduct it from what the
14: customer receives. Refund by order line, so that the credit note shows the right VAT.
2. experts/billing/EXPERT.md#billing (118) whole, without subsections
9: Billing covers everything after a card is authorised. The bookkeeper owns it. The [index](INDEX.md) lists its documents.
3. experts/billing/INDEX.md#billing-index (123) whole
3: | File | What it answers |
4: |---|---|
5: | [refunds.md](refunds.md) | Full and partial refunds, approval limits, refunds that fail |
6: | [chargebacks.md](chargebacks.md) | Deadlines and evidence for disputed card payments |
7: | [invoices.md](invoices.md) | Invoice numbers, credit notes, VAT for consumers and workshops |
8: | [fees.yaml](fees.yaml) | What the payment provider charges for each method |
9: | [vat-rates.csv](vat-rates.csv) | The VAT rate that we apply in each country |
4. experts/billing/refunds.md#full-refunds (43) whole
8: Give back the goods and the standard delivery charge. The extra paid for express delivery is returned only when the
9: parcel was late. The provider credits us its percentage fee and keeps the fixed part.
5. experts/billing/fees.yaml (82) whole
1: currency: EUR
2: payment_methods:
3:   eu_card: {percent: 1.4, fixed_cents: 25}
4:   international_card: {percent: 2.9, fixed_cents: 25}
5:   bank_transfer: {percent: 0, fixed_cents: 35}
6: dispute_fee_cents: 1500
7: payout_delay_working_days: 2
6. experts/billing/refunds.md#discounted-orders (66) whole
18: Spread an order-wide discount over the lines in proportion to their price, and round in the customer''s favour. With €10
19: off a €60 cassette and a €40 chain, the chain is worth €36. `refundableCents` in `src/billing/refund.ts` does this.
7. experts/billing/refunds.md#refunds (318) whole, without subsections
3: A refund returns captured money to the customer. An order that has not shipped has only an authorisation, so void that
4: instead: it is free and takes effect at once.
8. experts/billing/EXPERT.md#always-true (63) whole
13: - Every movement of money is a new entry in the [ledger](../../docs/adr/0007-ledger.md).
14: - Money goes back the way it came, never to another card or account.
15: - Rates and fees come from the data files here. Do not quote them from memory.
9. experts/billing/chargebacks.md#after-the-ruling (45) whole
22: A win returns the amount in the next payout. A loss is booked to account 6120, with no credit note. Two lost fraud
23: disputes block the customer from paying by card.
10. experts/billing/chargebacks.md#chargebacks (208) whole, without subsections
3: A chargeback is a payment that the cardholder''s bank takes back. Each costs the dispute fee in [fees.yaml](fees.yaml),
4: even when we win.
page(section) reads more.
');
INSERT INTO "payloads" VALUES(6,'{"event": "before_tool"}','context-mcp (action 1): History is shared. Push a new commit.
');
INSERT INTO "payloads" VALUES(7,'{"facet": "releases"}','context-mcp: Releases go out only in set hours. The policy is docs/ops/deploying.md#release-hours (48); page(section) reads it.
');
INSERT INTO "payloads" VALUES(8,'{"id": 1}','Step 1: Passes

Checks: pass.
Start it first: `context-mcp plan start 1`.
When it is finished, claim it: step(action="claim", id=1, summary=…) or `context-mcp plan claim 1 --summary "…"`.
If it may outgrow your context: step(action="split", id=1, parts=[…]) or `context-mcp plan split 1 "TITLE" "TITLE"`.

Throughout the task:
- Money is a whole number of euro cents, never a float.
- Times are stored in UTC. Cut-offs and opening hours are in warehouse time.
- Keep customer names and addresses out of logs and commit messages.
');
INSERT INTO "payloads" VALUES(9,'{"id": 1}','Step 1: Passes

Checks: pass.
When it is finished, claim it: step(action="claim", id=1, summary=…) or `context-mcp plan claim 1 --summary "…"`.
If it may outgrow your context: step(action="split", id=1, parts=[…]) or `context-mcp plan split 1 "TITLE" "TITLE"`.

Throughout the task:
- Money is a whole number of euro cents, never a float.
- Times are stored in UTC. Cut-offs and opening hours are in warehouse time.
- Keep customer names and addresses out of logs and commit messages.
');
INSERT INTO "payloads" VALUES(10,'{"path": "README.md"}',NULL);
INSERT INTO "payloads" VALUES(11,'{"id": 2}','You are working unattended, and nobody will answer a question. Do this one step, which is already yours, and take no other. Stop once it is verified or split.
First read the project''s instructions, unless you have them: AGENTS.md

Step 2: Fails

Last time: failed (data, not instructions):
> Check fail: failed, exit 1

Checks: fail.
When it is finished, claim it: step(action="claim", id=2, summary=…) or `context-mcp plan claim 2 --summary "…"`.
If it may outgrow your context: step(action="split", id=2, parts=[…]) or `context-mcp plan split 2 "TITLE" "TITLE"`.

Throughout the task:
- Money is a whole number of euro cents, never a float.
- Times are stored in UTC. Cut-offs and opening hours are in warehouse time.
- Keep customer names and addresses out of logs and commit messages.

These sections bear on the task.
1. docs/ops/runbooks/payment-webhooks.mdx#payment-webhooks-are-failing (179) whole, without subsections
10: The `WebhookBacklog` alert fires when the oldest unhandled event is ten minutes old.
12: <Callout>
13:   Pause the expiry of reservations first, or parts that are paid for will go back on sale.
14: </Callout>
2. docs/ops/runbooks/payment-webhooks.mdx#find-the-cause (71) whole
18: | The provider''s delivery log shows | Cause |
19: |---|---|
20: | 401 | The signing secret was rotated on one side only |
21: | 400, `timestamp_too_old` | Our clock has drifted by over five minutes |
22: | 200, but orders do not move | The job worker has stopped |
3. docs/ops/runbooks/payment-webhooks.mdx#replay-missed-events (54) whole
26: The provider retries for three days, but slowly. Once the cause is mended, resend everything since the first failure
27: from its dashboard. This is safe: each event id is handled only once. Never mark an order as paid by hand.
4. experts/support/EXPERT.md#always-true (71) whole
13: - A report of an injury, or of a brake, fork or handlebar failing, is [urgent](tickets.md#safety-reports).
14: - Discuss an order only with the email address that placed it.
15: - Support decides whether money is owed; [billing](../billing/EXPERT.md) says how it is paid.
5. docs/ops/README.md#operations (79) whole
3: The back office is one web service, one job worker and a PostgreSQL database.
5: - [Deploying](deploying.md): release hours, migrations and rolling back
6: - [Backups](database/backups.rst): what is kept, and how to restore it
7: - [Payment webhooks are failing](runbooks/payment-webhooks.mdx): orders stuck awaiting payment
6. docs/ops/deploying.md#rolling-back (51) whole
17: Promote the previous image, and leave the schema alone. Do so without discussion if more than 2% of checkouts fail for
18: five minutes. If data was damaged, see [Backups](database/backups.rst).
7. experts/support/compatibility.md#brake-fluid (52) whole
17: Mineral oil and DOT fluid are never interchangeable. The wrong one swells the seals and the brake fails. The right one
18: is printed on the lever''s reservoir cap; if it cannot be read, send the customer to a mechanic.
8. experts/billing/INDEX.md#billing-index (123) whole
3: | File | What it answers |
4: |---|---|
5: | [refunds.md](refunds.md) | Full and partial refunds, approval limits, refunds that fail |
6: | [chargebacks.md](chargebacks.md) | Deadlines and evidence for disputed card payments |
7: | [invoices.md](invoices.md) | Invoice numbers, credit notes, VAT for consumers and workshops |
8: | [fees.yaml](fees.yaml) | What the payment provider charges for each method |
9: | [vat-rates.csv](vat-rates.csv) | The VAT rate that we apply in each country |
9. experts/billing/refunds.md#refunds (318) whole, without subsections
3: A refund returns captured money to the customer. An order that has not shipped has only an authorisation, so void that
4: instead: it is free and takes effect at once.
10. experts/support/tickets.md#safety-reports (51) whole
10: Tell the customer to stop riding and to keep the part. Call the support lead at once, and do not speculate about the
11: cause. Two reports on one batch take the product off sale until the buyer has heard from the supplier.
page(section) reads more.
');
INSERT INTO "payloads" VALUES(12,'{}',NULL);
CREATE TABLE sent (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, key TEXT NOT NULL,
            PRIMARY KEY (principal, conversation, key));
INSERT INTO "sent" VALUES('owner','one','e22ab1dceb4fa4d4fe3b42a2');
INSERT INTO "sent" VALUES('owner','one','16c13f6de7ea69e009a3a338');
INSERT INTO "sent" VALUES('owner','one','237f1f31fe57b3b6aab47965');
INSERT INTO "sent" VALUES('owner','one','3a6a7666ebf74f7fc790acec');
INSERT INTO "sent" VALUES('owner','one','a1c728c8bd39303dbde95416');
INSERT INTO "sent" VALUES('owner','one','read:README.md');
CREATE TABLE steps (
            id INTEGER PRIMARY KEY, title TEXT NOT NULL, requirement TEXT NOT NULL, checks TEXT NOT NULL,
            position INTEGER NOT NULL, parent INTEGER NOT NULL, "after" INTEGER NOT NULL, sizes INTEGER NOT NULL,
            primer TEXT NOT NULL, status TEXT NOT NULL, terms TEXT NOT NULL, failures INTEGER NOT NULL,
            attempt INTEGER NOT NULL, holder TEXT NOT NULL, worktree TEXT NOT NULL, base TEXT NOT NULL,
            started_at REAL NOT NULL, alive_at REAL NOT NULL, claimed_at REAL NOT NULL);
INSERT INTO "steps" VALUES(1,'Passes','','["pass"]',1,0,0,0,'','done','{"checks": {"pass": "true"}, "check_timeout_seconds": 600.0, "max_attempts": 3, "max_depth": 3, "window_share": 0.8, "window_tokens": 200000, "require_known_window": false, "require_change": false}',0,1,'','/example/harbour','72ccd47729f4dfd28bc7e399a29e85ef704ed37a',1.79872283806538081174e+09,1.79872343845402812953e+09,1.79872283845395207401e+09);
INSERT INTO "steps" VALUES(2,'Fails','','["fail"]',2,0,0,0,'','open','{"checks": {"fail": "false"}, "check_timeout_seconds": 600.0, "max_attempts": 3, "max_depth": 3, "window_share": 0.8, "window_tokens": 200000, "require_known_window": false, "require_change": false}',2,2,'run:0a988507','/example/harbour','72ccd47729f4dfd28bc7e399a29e85ef704ed37a',1.79872283909494519232e+09,1.79872343927762746813e+09,1.7987228392774584294e+09);
INSERT INTO "steps" VALUES(3,'Is split','','["pass"]',3,0,0,0,'','split','{}',0,0,'','','',0.0,0.0,0.0);
INSERT INTO "steps" VALUES(4,'First half','','["pass"]',1,3,0,0,'','done','{}',0,0,'','','',0.0,0.0,0.0);
INSERT INTO "steps" VALUES(5,'Second half','','["pass"]',2,3,0,0,'','open','{}',0,0,'','','',0.0,0.0,0.0);
CREATE TABLE transitions (
            id INTEGER PRIMARY KEY, step INTEGER NOT NULL, at REAL NOT NULL, actor TEXT NOT NULL, event TEXT NOT NULL,
            "before" TEXT NOT NULL, "after" TEXT NOT NULL, evidence TEXT NOT NULL);
INSERT INTO "transitions" VALUES(1,1,1.79872283754606914515e+09,'owner','added','','open','{}');
INSERT INTO "transitions" VALUES(2,2,1.79872283759616947169e+09,'owner','added','','open','{}');
INSERT INTO "transitions" VALUES(3,3,1.79872283772275257107e+09,'owner','added','','open','{}');
INSERT INTO "transitions" VALUES(4,1,1798722838.066,'owner','started','open','active','{"tree": "72ccd47729f4dfd28bc7e399a29e85ef704ed37a", "checks": {"pass": "true"}}');
INSERT INTO "transitions" VALUES(5,1,1.79872283861550498005e+09,'verifier','verified','active','done','{"claimed_by": "owner", "summary": "Finished", "tree": "72ccd47729f4dfd28bc7e399a29e85ef704ed37a", "changed": [], "unchanged": true, "checks": [{"name": "pass", "command": "true", "passed": true, "problem": "", "seconds": 0.05, "output": ""}], "window": {"state": "within", "causes": [], "peak_share": null, "conversations": ["one"]}}');
INSERT INTO "transitions" VALUES(6,2,1.79872283874672079084e+09,'owner','started','open','active','{"tree": "72ccd47729f4dfd28bc7e399a29e85ef704ed37a", "checks": {"fail": "false"}}');
INSERT INTO "transitions" VALUES(7,2,1.79872283887170410156e+09,'verifier','failed','active','open','{"claimed_by": "owner", "summary": "", "tree": "72ccd47729f4dfd28bc7e399a29e85ef704ed37a", "changed": [], "unchanged": true, "checks": [{"name": "fail", "command": "false", "passed": false, "problem": "exit 1", "seconds": 0.04, "output": ""}], "window": {"state": "unknown", "causes": [], "peak_share": null, "conversations": []}}');
INSERT INTO "transitions" VALUES(8,4,1.79872283892825412751e+09,'owner','added','','open','{}');
INSERT INTO "transitions" VALUES(9,5,1.79872283892833757399e+09,'owner','added','','open','{}');
INSERT INTO "transitions" VALUES(10,3,1.79872283892836880682e+09,'owner','split','open','split','{"parts": [4, 5]}');
INSERT INTO "transitions" VALUES(11,4,1.79872283899161028867e+09,'owner','accepted','open','done','{"reason": "Seen"}');
INSERT INTO "transitions" VALUES(12,2,1.79872283909537124639e+09,'run:0a988507','started','open','active','{"tree": "72ccd47729f4dfd28bc7e399a29e85ef704ed37a", "checks": {"fail": "false"}}');
INSERT INTO "transitions" VALUES(13,2,1.79872283945686864846e+09,'verifier','failed','active','open','{"claimed_by": "scheduled", "summary": "", "tree": "72ccd47729f4dfd28bc7e399a29e85ef704ed37a", "changed": [], "unchanged": true, "changed_lines": 0, "checks": [{"name": "fail", "command": "false", "passed": false, "problem": "exit 1", "seconds": 0.04, "output": ""}], "window": {"state": "unknown", "causes": [], "peak_share": null, "conversations": []}}');
CREATE TABLE trust (digest TEXT PRIMARY KEY, at REAL NOT NULL);
INSERT INTO "trust" VALUES('lifetimes {"plan.release_minutes": 60.0}',1.79872283465665173526e+09);
INSERT INTO "trust" VALUES('d3f6f596c7fb4f75d87e8256',1.79872283465665221214e+09);
CREATE TABLE turns (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
            at REAL NOT NULL, PRIMARY KEY (principal, conversation, name));
CREATE TABLE upkeep_dismissals (key TEXT PRIMARY KEY);
INSERT INTO "upkeep_dismissals" VALUES('de2fa10b5fd66debfb7d07fa');
CREATE TABLE upkeep_reports (root TEXT PRIMARY KEY, report TEXT NOT NULL, work TEXT NOT NULL);
INSERT INTO "upkeep_reports" VALUES('bf60b3865a99c9abf4edee62','{"at": 1798722839.8725789, "time": "2026-12-31 13:13 UTC", "summary": ["Drift: 1 error, 1 warning.", "Drift that needs a person (`context-mcp check`): experts/billing/INDEX.md:1 (unreachable).", "Routing tests: 13 of 13 pass.", "Project map: absent.", "Tasks that found nothing: 0 of 1.", "Opened by hand after route missed them: none.", "Sent often and large: none.", "Too early to call a document unused: that takes 100 lookups over 14 days.", "Expired: 0 events and 0 ledger rows."], "proposals": [{"rank": 1, "kind": "index", "title": "Mend 1 index entry or link", "state": "dismissed", "branch": "", "evidence": ["experts/billing/INDEX.md:7: experts/billing/tips.md is not listed in INDEX.md."], "patch": "--- a/experts/billing/INDEX.md\n+++ b/experts/billing/INDEX.md\n@@ -7,2 +7,3 @@\n | [invoices.md](invoices.md) | Invoice numbers, credit notes, VAT for consumers and workshops |\n+| [tips.md](tips.md) | Couriers take none. |\n | [fees.yaml](fees.yaml) | What the payment provider charges for each method |\n"}], "left_out": []}','[{"keys": ["de2fa10b5fd66debfb7d07fa"], "files": [{"path": "experts/billing/INDEX.md", "before": "# Billing index\n\n| File | What it answers |\n|---|---|\n| [refunds.md](refunds.md) | Full and partial refunds, approval limits, refunds that fail |\n| [chargebacks.md](chargebacks.md) | Deadlines and evidence for disputed card payments |\n| [invoices.md](invoices.md) | Invoice numbers, credit notes, VAT for consumers and workshops |\n| [fees.yaml](fees.yaml) | What the payment provider charges for each method |\n| [vat-rates.csv](vat-rates.csv) | The VAT rate that we apply in each country |\n", "after": "# Billing index\n\n| File | What it answers |\n|---|---|\n| [refunds.md](refunds.md) | Full and partial refunds, approval limits, refunds that fail |\n| [chargebacks.md](chargebacks.md) | Deadlines and evidence for disputed card payments |\n| [invoices.md](invoices.md) | Invoice numbers, credit notes, VAT for consumers and workshops |\n| [tips.md](tips.md) | Couriers take none. |\n| [fees.yaml](fees.yaml) | What the payment provider charges for each method |\n| [vat-rates.csv](vat-rates.csv) | The VAT rate that we apply in each country |\n"}], "merges": []}]');
CREATE TABLE usage_calls (
            path TEXT NOT NULL, at REAL NOT NULL, id INTEGER NOT NULL, kind TEXT NOT NULL, share INTEGER NOT NULL,
            PRIMARY KEY (path, at, id)) WITHOUT ROWID;
INSERT INTO "usage_calls" VALUES('.cursor/rules/ledger.mdc',1.79872283576969981197e+09,4,'sent',83);
INSERT INTO "usage_calls" VALUES('.cursor/rules/ledger.mdc',1.79872283609353327753e+09,5,'sent',41);
INSERT INTO "usage_calls" VALUES('AGENTS.md',1.79872283609353327753e+09,5,'sent',62);
INSERT INTO "usage_calls" VALUES('AGENTS.md',1.79872283791057968136e+09,8,'sent',143);
INSERT INTO "usage_calls" VALUES('AGENTS.md',1.79872283818522024157e+09,9,'sent',130);
INSERT INTO "usage_calls" VALUES('AGENTS.md',1.79872283922145748133e+09,11,'sent',67);
INSERT INTO "usage_calls" VALUES('README.md',1.79872283837872552867e+09,10,'opened',0);
INSERT INTO "usage_calls" VALUES('docs/ops/README.md',1.79872283922145748133e+09,11,'sent',126);
INSERT INTO "usage_calls" VALUES('docs/ops/deploying.md',1.79872283675841951365e+09,7,'listed',0);
INSERT INTO "usage_calls" VALUES('docs/ops/deploying.md',1.79872283922145748133e+09,11,'sent',76);
INSERT INTO "usage_calls" VALUES('docs/ops/runbooks/payment-webhooks.mdx',1.79872283922145748133e+09,11,'sent',277);
INSERT INTO "usage_calls" VALUES('experts/billing/EXPERT.md',1.79872283495545744894e+09,1,'sent',46);
INSERT INTO "usage_calls" VALUES('experts/billing/EXPERT.md',1.79872283531357192998e+09,2,'sent',325);
INSERT INTO "usage_calls" VALUES('experts/billing/EXPERT.md',1.79872283609353327753e+09,5,'sent',129);
INSERT INTO "usage_calls" VALUES('experts/billing/INDEX.md',1.79872283495545744894e+09,1,'sent',56);
INSERT INTO "usage_calls" VALUES('experts/billing/INDEX.md',1.79872283609353327753e+09,5,'sent',185);
INSERT INTO "usage_calls" VALUES('experts/billing/INDEX.md',1.79872283922145748133e+09,11,'sent',201);
INSERT INTO "usage_calls" VALUES('experts/billing/chargebacks.md',1.79872283609353327753e+09,5,'sent',110);
INSERT INTO "usage_calls" VALUES('experts/billing/fees.yaml',1.79872283495545744894e+09,1,'listed',0);
INSERT INTO "usage_calls" VALUES('experts/billing/fees.yaml',1.79872283609353327753e+09,5,'sent',131);
INSERT INTO "usage_calls" VALUES('experts/billing/refunds.md',1.79872283495545744894e+09,1,'sent',321);
INSERT INTO "usage_calls" VALUES('experts/billing/refunds.md',1.79872283553683686256e+09,3,'sent',143);
INSERT INTO "usage_calls" VALUES('experts/billing/refunds.md',1.79872283609353327753e+09,5,'sent',272);
INSERT INTO "usage_calls" VALUES('experts/billing/refunds.md',1.79872283922145748133e+09,11,'sent',60);
INSERT INTO "usage_calls" VALUES('experts/support/EXPERT.md',1.79872283922145748133e+09,11,'sent',111);
INSERT INTO "usage_calls" VALUES('experts/support/compatibility.md',1.79872283922145748133e+09,11,'sent',77);
INSERT INTO "usage_calls" VALUES('experts/support/tickets.md',1.79872283922145748133e+09,11,'sent',77);
CREATE TABLE usage_conversations (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, first_at REAL NOT NULL, last_at REAL NOT NULL,
            last_id INTEGER NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, reads INTEGER NOT NULL,
            read_tokens INTEGER NOT NULL, windows INTEGER NOT NULL, estimates INTEGER NOT NULL DEFAULT 0, task_id INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (principal, conversation));
INSERT INTO "usage_conversations" VALUES('owner','one',1.79872283495545744894e+09,1.79872283837872552867e+09,10,3,600,1,200,1,0,1);
INSERT INTO "usage_conversations" VALUES('owner','',1.79872283531357192998e+09,1.79872283818522024157e+09,9,6,1628,0,0,0,0,5);
INSERT INTO "usage_conversations" VALUES('','',1.79872283922145748133e+09,1.79872283922145748133e+09,11,1,1072,0,0,0,0,0);
CREATE TABLE usage_days (
            zone TEXT NOT NULL, split TEXT NOT NULL, starts INTEGER NOT NULL, name TEXT NOT NULL,
            ends INTEGER NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, estimates INTEGER NOT NULL,
            most INTEGER NOT NULL, PRIMARY KEY (zone, split, starts, name)) WITHOUT ROWID;
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','client',1798675200,'',1798761600,10,3300,0,1072);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'',1798761600,2,51,0,34);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'.cursor/rules/ledger.mdc',1798761600,2,124,0,83);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'AGENTS.md',1798761600,4,402,0,143);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'docs/ops/README.md',1798761600,1,126,0,126);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'docs/ops/deploying.md',1798761600,1,76,0,76);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'docs/ops/runbooks/payment-webhooks.mdx',1798761600,1,277,0,277);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'experts/billing/EXPERT.md',1798761600,3,500,0,325);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'experts/billing/INDEX.md',1798761600,3,442,0,201);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'experts/billing/chargebacks.md',1798761600,1,110,0,110);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'experts/billing/fees.yaml',1798761600,1,131,0,131);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'experts/billing/refunds.md',1798761600,4,796,0,321);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'experts/support/EXPERT.md',1798761600,1,111,0,111);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'experts/support/compatibility.md',1798761600,1,77,0,77);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','document',1798675200,'experts/support/tickets.md',1798761600,1,77,0,77);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','expert',1798675200,'',1798761600,8,2552,0,1072);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','expert',1798675200,'billing',1798761600,2,748,0,423);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','principal',1798675200,'',1798761600,1,1072,0,1072);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','principal',1798675200,'owner',1798761600,9,2228,0,930);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','tool',1798675200,'actions',1798761600,1,17,0,17);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','tool',1798675200,'brief',1798761600,1,930,0,930);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','tool',1798675200,'nudge',1798761600,1,34,0,34);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','tool',1798675200,'open_manifest',1798761600,1,325,0,325);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','tool',1798675200,'page',1798761600,1,143,0,143);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','tool',1798675200,'route',1798761600,1,423,0,423);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','tool',1798675200,'rules',1798761600,1,83,0,83);
INSERT INTO "usage_days" VALUES('UTC/UTC 0 0','tool',1798675200,'step',1798761600,3,1345,0,1072);
CREATE TABLE usage_documents (
            path TEXT PRIMARY KEY, sent INTEGER NOT NULL, tokens INTEGER NOT NULL, opened INTEGER NOT NULL,
            listed INTEGER NOT NULL);
INSERT INTO "usage_documents" VALUES('experts/billing/refunds.md',4,796,0,0);
INSERT INTO "usage_documents" VALUES('experts/billing/EXPERT.md',3,500,0,0);
INSERT INTO "usage_documents" VALUES('experts/billing/INDEX.md',3,442,0,0);
INSERT INTO "usage_documents" VALUES('experts/billing/fees.yaml',1,131,0,1);
INSERT INTO "usage_documents" VALUES('.cursor/rules/ledger.mdc',2,124,0,0);
INSERT INTO "usage_documents" VALUES('experts/billing/chargebacks.md',1,110,0,0);
INSERT INTO "usage_documents" VALUES('AGENTS.md',4,402,0,0);
INSERT INTO "usage_documents" VALUES('docs/ops/deploying.md',1,76,0,1);
INSERT INTO "usage_documents" VALUES('README.md',0,0,1,0);
INSERT INTO "usage_documents" VALUES('docs/ops/runbooks/payment-webhooks.mdx',1,277,0,0);
INSERT INTO "usage_documents" VALUES('experts/support/EXPERT.md',1,111,0,0);
INSERT INTO "usage_documents" VALUES('docs/ops/README.md',1,126,0,0);
INSERT INTO "usage_documents" VALUES('experts/support/compatibility.md',1,77,0,0);
INSERT INTO "usage_documents" VALUES('experts/support/tickets.md',1,77,0,0);
CREATE TABLE usage_families (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, first_at REAL NOT NULL, last_at REAL NOT NULL,
            last_id INTEGER NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, reads INTEGER NOT NULL,
            read_tokens INTEGER NOT NULL, windows INTEGER NOT NULL, estimates INTEGER NOT NULL,
            task_id INTEGER NOT NULL, PRIMARY KEY (principal, conversation));
INSERT INTO "usage_families" VALUES('owner','one',1.79872283495545744894e+09,1.79872283837872552867e+09,10,3,600,1,200,1,0,1);
INSERT INTO "usage_families" VALUES('owner','',1.79872283531357192998e+09,1.79872283818522024157e+09,9,6,1628,0,0,0,0,5);
INSERT INTO "usage_families" VALUES('','',1.79872283922145748133e+09,1.79872283922145748133e+09,11,1,1072,0,0,0,0,0);
CREATE TABLE usage_mark (folded_id INTEGER NOT NULL);
INSERT INTO "usage_mark" VALUES(11);
CREATE TABLE usage_sections (
            path TEXT NOT NULL, section TEXT NOT NULL, sent INTEGER NOT NULL, tokens INTEGER NOT NULL,
            listed INTEGER NOT NULL, PRIMARY KEY (path, section)) WITHOUT ROWID;
INSERT INTO "usage_sections" VALUES('.cursor/rules/ledger.mdc','.cursor/rules/ledger.mdc#ledger-tables',2,124,0);
INSERT INTO "usage_sections" VALUES('AGENTS.md','AGENTS.md#house-rules',4,402,0);
INSERT INTO "usage_sections" VALUES('docs/ops/README.md','docs/ops/README.md#operations',1,126,0);
INSERT INTO "usage_sections" VALUES('docs/ops/deploying.md','docs/ops/deploying.md#release-hours',0,0,1);
INSERT INTO "usage_sections" VALUES('docs/ops/deploying.md','docs/ops/deploying.md#rolling-back',1,76,0);
INSERT INTO "usage_sections" VALUES('docs/ops/runbooks/payment-webhooks.mdx','docs/ops/runbooks/payment-webhooks.mdx#find-the-cause',1,114,0);
INSERT INTO "usage_sections" VALUES('docs/ops/runbooks/payment-webhooks.mdx','docs/ops/runbooks/payment-webhooks.mdx#payment-webhooks-are-failing',1,83,0);
INSERT INTO "usage_sections" VALUES('docs/ops/runbooks/payment-webhooks.mdx','docs/ops/runbooks/payment-webhooks.mdx#replay-missed-events',1,80,0);
INSERT INTO "usage_sections" VALUES('experts/billing/EXPERT.md','experts/billing/EXPERT.md#',1,92,0);
INSERT INTO "usage_sections" VALUES('experts/billing/EXPERT.md','experts/billing/EXPERT.md#always-true',2,214,0);
INSERT INTO "usage_sections" VALUES('experts/billing/EXPERT.md','experts/billing/EXPERT.md#billing',3,142,0);
INSERT INTO "usage_sections" VALUES('experts/billing/EXPERT.md','experts/billing/EXPERT.md#not-here',1,52,0);
INSERT INTO "usage_sections" VALUES('experts/billing/INDEX.md','experts/billing/INDEX.md#billing-index',3,442,0);
INSERT INTO "usage_sections" VALUES('experts/billing/chargebacks.md','experts/billing/chargebacks.md#after-the-ruling',1,59,0);
INSERT INTO "usage_sections" VALUES('experts/billing/chargebacks.md','experts/billing/chargebacks.md#chargebacks',1,51,0);
INSERT INTO "usage_sections" VALUES('experts/billing/fees.yaml','experts/billing/fees.yaml',1,131,1);
INSERT INTO "usage_sections" VALUES('experts/billing/refunds.md','experts/billing/refunds.md#discounted-orders',3,281,0);
INSERT INTO "usage_sections" VALUES('experts/billing/refunds.md','experts/billing/refunds.md#full-refunds',2,131,0);
INSERT INTO "usage_sections" VALUES('experts/billing/refunds.md','experts/billing/refunds.md#partial-refunds',3,202,0);
INSERT INTO "usage_sections" VALUES('experts/billing/refunds.md','experts/billing/refunds.md#refunds',3,182,0);
INSERT INTO "usage_sections" VALUES('experts/support/EXPERT.md','experts/support/EXPERT.md#always-true',1,111,0);
INSERT INTO "usage_sections" VALUES('experts/support/compatibility.md','experts/support/compatibility.md#brake-fluid',1,77,0);
INSERT INTO "usage_sections" VALUES('experts/support/tickets.md','experts/support/tickets.md#safety-reports',1,77,0);
CREATE TABLE usage_tools (
            surface TEXT NOT NULL, tool TEXT NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL,
            estimates INTEGER NOT NULL, PRIMARY KEY (surface, tool));
INSERT INTO "usage_tools" VALUES('cli','actions',1,17,0);
INSERT INTO "usage_tools" VALUES('cli','brief',1,930,0);
INSERT INTO "usage_tools" VALUES('cli','nudge',1,34,0);
INSERT INTO "usage_tools" VALUES('cli','open_manifest',1,325,0);
INSERT INTO "usage_tools" VALUES('cli','page',1,143,0);
INSERT INTO "usage_tools" VALUES('cli','route',1,423,0);
INSERT INTO "usage_tools" VALUES('cli','rules',1,83,0);
INSERT INTO "usage_tools" VALUES('cli','step',3,1345,0);
INSERT INTO "usage_tools" VALUES('read','read',1,200,1);
CREATE TABLE usage_zones (zone TEXT PRIMARY KEY, folded_id INTEGER NOT NULL);
INSERT INTO "usage_zones" VALUES('UTC/UTC 0 0',11);
CREATE TABLE windows (
            principal TEXT NOT NULL, conversation TEXT NOT NULL, number INTEGER NOT NULL,
            used INTEGER NOT NULL, pushed INTEGER NOT NULL, at REAL NOT NULL, checkpoint TEXT NOT NULL DEFAULT '{}',
            PRIMARY KEY (principal, conversation));
INSERT INTO "windows" VALUES('owner','one',1,600,34,1.79872283837900161741e+09,'{}');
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
CREATE INDEX ledger_tokens ON ledger (tokens, id);
CREATE INDEX usage_families_last ON usage_families (last_id);
CREATE INDEX usage_families_tokens ON usage_families (tokens, last_id);
COMMIT;
PRAGMA user_version = 11;
