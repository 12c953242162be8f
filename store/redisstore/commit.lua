-- Makes one commit. Returns 1, or 0 if another writer came first.
-- KEYS: the records, last use, the log entry that follows the base revision.
-- ARGV: format, base, next revision, log entry, its life in seconds, channel,
-- the older format that may be raised, then triples of a verb, a field and its value.
local format, base, revision, entry = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local stored = redis.call('HMGET', KEYS[1], 'format', 'revision')
if stored[1] and stored[1] ~= format and stored[1] ~= ARGV[7] then
  return redis.error_reply('FORMAT ' .. stored[1])
end
if (stored[2] or '0') ~= base then
  -- The client sends a script again when its reply is lost. The entry holds the
  -- next revision, which is random, so only this very commit can have written it.
  return redis.call('GET', KEYS[3]) == entry and 1 or 0
end

-- A Redis that is out of memory refuses only a script's first write.
redis.call('SET', KEYS[3], entry, 'EX', ARGV[5])
redis.call('HSET', KEYS[1], 'format', format, 'revision', revision)
for i = 8, #ARGV, 3 do
  if ARGV[i] == 'put' then
    redis.call('HSET', KEYS[1], ARGV[i + 1], ARGV[i + 2])
  elseif ARGV[i] == 'delete' then
    redis.call('HDEL', KEYS[1], ARGV[i + 1])
  else
    redis.call('HDEL', KEYS[2], ARGV[i + 1])
  end
end
-- Nodes also poll, so a user who may not publish can still commit.
redis.pcall('PUBLISH', ARGV[6], revision)
return 1
