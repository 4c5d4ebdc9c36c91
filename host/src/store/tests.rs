//! The store's own tests, on SQLite and on PostgreSQL.
