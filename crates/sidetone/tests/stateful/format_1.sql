-- A dump of a SQLite store as format 1 wrote it, with a task in each state. The ids were replaced by words, and
-- `due_at` by a time that has passed on every clock.
BEGIN TRANSACTION;
CREATE TABLE sidetone_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "sidetone_migrations" VALUES(1,'tasks','2026-12-26 06:35:53',1,X'9AF88A1CBC648567B0A8C065609BB3715D30944388DA7260D497DC4D5C1027289A1003260C1D8B24359225A8C96EEAE9',1049866);
CREATE TABLE sidetone_tasks (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    version BIGINT NOT NULL,
    leased BOOLEAN NOT NULL,
    due_at BIGINT,
    expires_at BIGINT,
    state TEXT NOT NULL,
    job TEXT NOT NULL
);
INSERT INTO "sidetone_tasks" VALUES('completed','subject:ada',2,0,NULL,17566266953902,'{"status":"completed","message":null,"created_at":1798266953895,"updated_at":1798266953902,"lifetime_ms":15768000000000,"attempts":1,"rerunnable":false,"questions":{},"replies":{},"result":{"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"workshop","version":"0"}},"content":[{"text":"hello","type":"text"}],"resultType":"complete"},"error":null}','{"tool":"echo","arguments":{"text":"hello"},"meta":{},"revision":"2026-07-28","caller":{"subject":"ada","scopes":[],"claims":{},"local":false},"capabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"client":null}');
INSERT INTO "sidetone_tasks" VALUES('failed','subject:ada',2,0,NULL,17566266953928,'{"status":"failed","message":"it went very wrong","created_at":1798266953922,"updated_at":1798266953928,"lifetime_ms":15768000000000,"attempts":1,"rerunnable":false,"questions":{},"replies":{},"result":null,"error":{"code":-32603,"message":"it went very wrong"}}','{"tool":"echo","arguments":{"text":"protocol error"},"meta":{},"revision":"2026-07-28","caller":{"subject":"ada","scopes":[],"claims":{},"local":false},"capabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"client":null}');
INSERT INTO "sidetone_tasks" VALUES('cancelled','subject:ada',3,0,NULL,17566266953968,'{"status":"cancelled","message":"The task was cancelled","created_at":1798266953940,"updated_at":1798266953968,"lifetime_ms":15768000000000,"attempts":1,"rerunnable":true,"questions":{},"replies":{},"result":null,"error":null}','{"tool":"work","arguments":{"text":"hello"},"meta":{},"revision":"2026-07-28","caller":{"subject":"ada","scopes":[],"claims":{},"local":false},"capabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"client":null}');
INSERT INTO "sidetone_tasks" VALUES('running','subject:ada',2,1,1000,NULL,'{"status":"working","message":"halfway","created_at":1798266953978,"updated_at":1798266953979,"lifetime_ms":15768000000000,"attempts":1,"rerunnable":false,"questions":{},"replies":{},"result":null,"error":null}','{"tool":"work_once","arguments":{"text":"hello"},"meta":{},"revision":"2026-07-28","caller":{"subject":"ada","scopes":[],"claims":{},"local":false},"capabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"client":null}');
INSERT INTO "sidetone_tasks" VALUES('asking','subject:ada',5,1,1000,NULL,'{"status":"input_required","message":null,"created_at":1798266953992,"updated_at":1798266954039,"lifetime_ms":15768000000000,"attempts":1,"rerunnable":true,"questions":{"second":{"method":"elicitation/create","params":{"message":"Who is second?","mode":"form","requestedSchema":{"properties":{"name":{"type":"string"}},"required":["name"],"type":"object"}},"digest":"Y5yGqwFdOeeLkxk8NYGFyg"}},"replies":{"first":{"question":"QSRy5Zyf_RLrdggmvhzbPQ","value":{"action":"accept","content":{"name":"Ada"}}}},"result":null,"error":null}','{"tool":"ask","arguments":{"text":"hello"},"meta":{},"revision":"2026-07-28","caller":{"subject":"ada","scopes":[],"claims":{},"local":false},"capabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"client":null}');
INSERT INTO "sidetone_tasks" VALUES('waiting','subject:ada',1,0,1000,NULL,'{"status":"working","message":null,"created_at":1798266954048,"updated_at":1798266954048,"lifetime_ms":15768000000000,"attempts":0,"rerunnable":false,"questions":{},"replies":{},"result":null,"error":null}','{"tool":"echo","arguments":{"text":"hello"},"meta":{},"revision":"2025-11-25","caller":{"subject":"ada","scopes":[],"claims":{},"local":false},"capabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"client":{"name":"bare","version":"0"}}');
CREATE INDEX sidetone_tasks_by_owner ON sidetone_tasks (owner, id);
CREATE INDEX sidetone_tasks_by_due ON sidetone_tasks (leased, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX sidetone_tasks_waiting ON sidetone_tasks (owner, leased) WHERE due_at IS NOT NULL;
CREATE INDEX sidetone_tasks_by_expiry ON sidetone_tasks (expires_at) WHERE expires_at IS NOT NULL;
COMMIT;
