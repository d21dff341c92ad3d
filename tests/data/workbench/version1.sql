BEGIN TRANSACTION;
CREATE TABLE entries (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            source TEXT NOT NULL, number INTEGER NOT NULL, box TEXT NOT NULL DEFAULT '',
            parent INTEGER REFERENCES entries,
            file TEXT NOT NULL, name TEXT NOT NULL, volume TEXT NOT NULL, canvas TEXT NOT NULL DEFAULT '',
            rotation INTEGER, mirrored INTEGER NOT NULL DEFAULT 0,
            known_earliest TEXT NOT NULL DEFAULT '', known_latest TEXT NOT NULL DEFAULT '',
            own_date TEXT NOT NULL DEFAULT '', own_first INTEGER, own_last INTEGER, note TEXT NOT NULL DEFAULT '',
            removed INTEGER NOT NULL DEFAULT 0, revision INTEGER NOT NULL DEFAULT 0,
            UNIQUE (source, number, box));
INSERT INTO "entries" VALUES(1,'/scans/f1.jpg',1,'',NULL,'/scans/f1.jpg','f1.jpg','scans','',NULL,0,'1300','','',NULL,NULL,'Second hand',0,2);
CREATE TABLE results (
            entry INTEGER NOT NULL REFERENCES entries, model TEXT NOT NULL,
            status TEXT NOT NULL, year INTEGER, earliest INTEGER, latest INTEGER, remark TEXT NOT NULL,
            stamp TEXT NOT NULL, release TEXT NOT NULL, dating TEXT NOT NULL,
            PRIMARY KEY (entry, model));
INSERT INTO "results" VALUES(1,'model','ok',1350,1310,1390,'','1 1','0.1.0','{"Dating": {"file": "/scans/f1.jpg", "page": 1, "status": "ok", "year": 1300, "earliest": 1220, "latest": 1380, "note": "", "distribution": {"Distribution": {"edges": {"array": "eAGb7BfqGxDJyFDGUK2eklqcXKRupaBuk2ahrqOgnpZfVFKUmBefX5SSChJ3S8wpTgWKF2ckFqQC+RrGOpo6CrUKFAAuBhDYN8kBTAdNgdCPpjoAABG1H8s="}, "probabilities": {"array": "eAGb7BfqGxDJyFDGUK2eklqcXKRupaBuk2ahrqOgnpZfVFKUmBefX5SSChJ3S8wpTgWKF2ckFqQC+RpGOpo6CrUKFACuC1+Pn04QeWCfKFKQYXf9vj0AWLwjxw=="}}}, "nearest": [{"Reference": {"manuscript": "digby-23", "file": "f1.jpg", "page": 1, "not_before": 1125, "not_after": 1150, "digest": "", "shelfmark": "Digby 23", "holder": "", "link": ""}}], "rotation": 0, "mirrored": false, "region": "", "box": null, "hand": {"array": "eAGb7BfqGxDJyFDGUK2eklqcXKRupaBuk2airqOgnpZfVFKUmBefX5SSChJ3S8wpTgWKF2ckFqQC+RpGOpo6CrUKFAAuBigAAC1sG1k="}}}');
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE thumbnails (entry INTEGER PRIMARY KEY REFERENCES entries, jpeg BLOB NOT NULL);
CREATE TABLE volumes (place TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE INDEX revisions ON entries (revision);
CREATE INDEX parents ON entries (parent);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('entries',1);
COMMIT;
PRAGMA application_id = 1835295092;
PRAGMA user_version = 1;
