"""Elements ► Chunk ► shard: how elements are encoded, and which file each goes to."""
