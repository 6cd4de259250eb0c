"""Keep each review's topics and issue. Complaints that are stored already have an issue, and no topics yet."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "filings",
        sa.Column("app_id", sa.Text, primary_key=True),
        sa.Column("review_id", sa.Text, primary_key=True),
        sa.Column("topics", sa.Text, nullable=False),
        sa.Column("issue_id", sa.Text),
        sa.Column("updated_at_us", sa.BigInteger, nullable=False),
        sa.Column("app_version", sa.Text, nullable=False),
        sa.Column("expected_votes", sa.Double, nullable=False),
        sa.Column("merged_from", sa.Text),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO filings"
        " SELECT app_id, review_id, '', issue_id, reviews.updated_at_us, app_version, expected_votes, NULL"
        " FROM predictions JOIN reviews USING (app_id, review_id)"
        " WHERE issue_id IS NOT NULL AND rating <= 2 AND text || title != ''"
    )
    op.create_index(
        "filings_by_issue", "filings", ["app_id", "issue_id", "app_version", "updated_at_us", "expected_votes"]
    )
    op.create_index("filings_by_time", "filings", ["app_id", "updated_at_us", "topics"])
    op.create_table(
        "former_issues",
        sa.Column("app_id", sa.Text, primary_key=True),
        sa.Column("issue_id", sa.Text, primary_key=True),
        sa.Column("merged_into", sa.Text, nullable=False),
        sa.Column("merged_at_us", sa.BigInteger, nullable=False),
        sa.Column("last_seen_us", sa.BigInteger, nullable=False),
        sa.Column("issue", sa.LargeBinary, nullable=False),
    )
    op.create_index("former_issues_by_heir", "former_issues", ["app_id", "merged_into", "last_seen_us", "issue_id"])
