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
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO filings SELECT app_id, review_id, '', issue_id"
        " FROM predictions JOIN reviews USING (app_id, review_id)"
        " WHERE issue_id IS NOT NULL AND rating <= 2 AND text || title != ''"
    )
    op.create_index("filings_by_issue", "filings", ["app_id", "issue_id"])
