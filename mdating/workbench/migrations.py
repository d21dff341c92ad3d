"""The schema of the workbench database, as the migrations that build it.

`MIGRATIONS[n]` upgrades a database from schema version `n` to `n + 1`; an empty file has version 0. Users' databases
were built by these statements, so never edit a migration: append a new one. A migration reads no image, so it
succeeds while files are missing. It may call the SQL function `sha256`, which `database.Database` defines.

The tables of the current version are:

- `entries`: one row for each page or box, with the user's annotations. See `entry.Entry`.
- `locations`: one row for each file or canvas that holds the image of a page. See `location.Location`.
- `predictions`: one row for each entry and model. `dating_json` is the model's result without the known bounds.
  `status`, `year`, `earliest`, `latest` and `note` summarize it with the bounds applied, for the page table.
- `thumbnails`: one JPEG for each entry that has been dated.
- `volumes`: one row for each named group of pages. See `repositories.volumes`.
- `settings`: key-value pairs. See `repositories.settings`.
"""

_CREATE_TABLES = (
    """CREATE TABLE entries (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            source TEXT NOT NULL, number INTEGER NOT NULL, box TEXT NOT NULL DEFAULT '',
            parent INTEGER REFERENCES entries,
            file TEXT NOT NULL, name TEXT NOT NULL, volume TEXT NOT NULL, canvas TEXT NOT NULL DEFAULT '',
            rotation INTEGER, mirrored INTEGER NOT NULL DEFAULT 0,
            known_earliest TEXT NOT NULL DEFAULT '', known_latest TEXT NOT NULL DEFAULT '',
            own_date TEXT NOT NULL DEFAULT '', own_first INTEGER, own_last INTEGER, note TEXT NOT NULL DEFAULT '',
            removed INTEGER NOT NULL DEFAULT 0, revision INTEGER NOT NULL DEFAULT 0,
            UNIQUE (source, number, box))""",
    "CREATE INDEX revisions ON entries (revision)",
    "CREATE INDEX parents ON entries (parent)",
    """CREATE TABLE results (
            entry INTEGER NOT NULL REFERENCES entries, model TEXT NOT NULL,
            status TEXT NOT NULL, year INTEGER, earliest INTEGER, latest INTEGER, remark TEXT NOT NULL,
            stamp TEXT NOT NULL, release TEXT NOT NULL, dating TEXT NOT NULL,
            PRIMARY KEY (entry, model))""",
    "CREATE TABLE thumbnails (entry INTEGER PRIMARY KEY REFERENCES entries, jpeg BLOB NOT NULL)",
    "CREATE TABLE volumes (place TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
)

_TRACK_IMAGE_CHANGES = (
    "ALTER TABLE entries ADD drawn_on TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE entries ADD replaced INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE thumbnails ADD stamp TEXT NOT NULL DEFAULT ''",
)

_RENAME_TABLES_AND_COLUMNS = (
    "ALTER TABLE entries RENAME COLUMN number TO page_number",
    "ALTER TABLE entries RENAME COLUMN parent TO parent_id",
    "ALTER TABLE entries RENAME COLUMN canvas TO canvas_json",
    "ALTER TABLE entries RENAME COLUMN own_date TO user_date",
    "ALTER TABLE entries RENAME COLUMN own_first TO user_not_before",
    "ALTER TABLE entries RENAME COLUMN own_last TO user_not_after",
    "ALTER TABLE entries RENAME COLUMN note TO user_note",
    "ALTER TABLE entries RENAME COLUMN removed TO removal_state",
    "ALTER TABLE entries RENAME COLUMN drawn_on TO reference_size",
    "ALTER TABLE entries RENAME COLUMN replaced TO has_image_changed",
    "DROP INDEX revisions",
    "DROP INDEX parents",
    "CREATE INDEX entries_by_revision ON entries (revision)",
    "CREATE INDEX entries_by_parent_id ON entries (parent_id)",
    "ALTER TABLE results RENAME TO predictions",
    "ALTER TABLE predictions RENAME COLUMN entry TO entry_id",
    "ALTER TABLE predictions RENAME COLUMN model TO model_checksum",
    "ALTER TABLE predictions RENAME COLUMN remark TO note",
    "ALTER TABLE predictions RENAME COLUMN stamp TO source_fingerprint",
    "ALTER TABLE predictions RENAME COLUMN release TO mdating_version",
    "ALTER TABLE predictions RENAME COLUMN dating TO dating_json",
    "ALTER TABLE thumbnails RENAME COLUMN entry TO entry_id",
    "ALTER TABLE thumbnails RENAME COLUMN stamp TO source_fingerprint",
    "ALTER TABLE volumes RENAME COLUMN place TO source",
)

# SQLite cannot drop a constraint, and drops a column only since version 3.35, so three tables are rebuilt.
_IDENTIFY_PAGES_BY_CONTENT = (
    """CREATE TABLE locations (
            id INTEGER PRIMARY KEY AUTOINCREMENT, page_id INTEGER NOT NULL REFERENCES entries,
            source TEXT NOT NULL, page_number INTEGER NOT NULL,
            file TEXT NOT NULL, name TEXT NOT NULL, canvas_json TEXT NOT NULL,
            fingerprint TEXT NOT NULL, file_hash TEXT, regions_hash TEXT NOT NULL DEFAULT '',
            pixel_hash TEXT NOT NULL DEFAULT '', thumbnail_hash TEXT NOT NULL DEFAULT '',
            is_replaced INTEGER NOT NULL DEFAULT 0)""",
    """INSERT INTO locations (id, page_id, source, page_number, file, name, canvas_json, fingerprint, thumbnail_hash)
        SELECT id, id, source, page_number, file, name, canvas_json,
            coalesce(
                (SELECT source_fingerprint FROM predictions
                    WHERE entry_id = id AND source_fingerprint != '' ORDER BY rowid DESC),
                (SELECT source_fingerprint FROM thumbnails WHERE entry_id = id),
                ''),
            coalesce((SELECT sha256(jpeg) FROM thumbnails WHERE entry_id = id), '')
        FROM entries WHERE parent_id IS NULL""",
    "CREATE UNIQUE INDEX locations_by_source ON locations (source, page_number) WHERE NOT is_replaced",
    "CREATE INDEX locations_by_page_id ON locations (page_id)",
    "CREATE INDEX locations_by_file_hash ON locations (file_hash, page_number)",
    "CREATE INDEX locations_by_pixel_hash ON locations (pixel_hash)",
    "CREATE INDEX locations_by_thumbnail_hash ON locations (thumbnail_hash)",
    """CREATE TABLE new_entries (
            id INTEGER PRIMARY KEY AUTOINCREMENT, parent_id INTEGER REFERENCES entries,
            location_id INTEGER NOT NULL DEFAULT 0, source TEXT NOT NULL, page_number INTEGER NOT NULL,
            file TEXT NOT NULL, name TEXT NOT NULL, canvas_json TEXT NOT NULL DEFAULT '', volume TEXT NOT NULL,
            box TEXT NOT NULL DEFAULT '', reference_size TEXT NOT NULL DEFAULT '',
            rotation INTEGER, mirrored INTEGER NOT NULL DEFAULT 0,
            known_earliest TEXT NOT NULL DEFAULT '', known_latest TEXT NOT NULL DEFAULT '',
            user_date TEXT NOT NULL DEFAULT '', user_not_before INTEGER, user_not_after INTEGER,
            user_note TEXT NOT NULL DEFAULT '', has_image_changed INTEGER NOT NULL DEFAULT 0,
            removal_state INTEGER NOT NULL DEFAULT 0, revision INTEGER NOT NULL DEFAULT 0,
            merged_into_id INTEGER REFERENCES entries)""",
    """INSERT INTO new_entries
        SELECT id, parent_id, coalesce(parent_id, id), source, page_number, file, name, canvas_json, volume,
            box, reference_size, rotation, mirrored, known_earliest, known_latest,
            user_date, user_not_before, user_not_after, user_note, has_image_changed, removal_state, revision, NULL
        FROM entries""",
    "DROP TABLE entries",
    "ALTER TABLE new_entries RENAME TO entries",
    "CREATE INDEX entries_by_revision ON entries (revision)",
    "CREATE INDEX entries_by_parent_id ON entries (parent_id)",
    "CREATE INDEX entries_by_volume ON entries (volume)",
    "CREATE INDEX entries_by_merged_into_id ON entries (merged_into_id)",
    # Earlier versions could restore a box without its page.
    "UPDATE entries SET removal_state = 0 WHERE id IN (SELECT parent_id FROM entries WHERE NOT removal_state)",
    "CREATE TABLE new_thumbnails (entry_id INTEGER PRIMARY KEY REFERENCES entries, jpeg BLOB NOT NULL)",
    "INSERT INTO new_thumbnails SELECT entry_id, jpeg FROM thumbnails",
    "DROP TABLE thumbnails",
    "ALTER TABLE new_thumbnails RENAME TO thumbnails",
    "CREATE TABLE new_volumes (name TEXT PRIMARY KEY, source TEXT UNIQUE, kind TEXT NOT NULL)",
    # The source of a document's volume is that of its pages. A name without a source was typed by the user.
    """INSERT INTO new_volumes
        SELECT name, source, CASE WHEN source IN (SELECT source FROM entries) THEN 'manuscript' ELSE 'unconfirmed' END
        FROM volumes""",
    "INSERT OR IGNORE INTO new_volumes SELECT volume, NULL, 'manuscript' FROM entries WHERE volume != ''",
    "DROP TABLE volumes",
    "ALTER TABLE new_volumes RENAME TO volumes",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    _CREATE_TABLES,
    _TRACK_IMAGE_CHANGES,
    _RENAME_TABLES_AND_COLUMNS,
    _IDENTIFY_PAGES_BY_CONTENT,
)
