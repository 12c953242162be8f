-- Drops a few of a log's oldest batches, and returns 1 if more may be due.
--
-- KEYS: the log, and its count of records.
-- ARGV: the least key to keep, the number of records to keep, and where a
--   member's count of records starts and ends.
local total = tonumber(redis.call('GET', KEYS[2]) or 0)
local expired = redis.call('ZLEXCOUNT', KEYS[1], '-', '(' .. ARGV[1])
for dropped = 0, 63 do
  local oldest = redis.call('ZRANGE', KEYS[1], 0, 0)[1]
  if not oldest then return 0 end
  local records = tonumber(string.sub(oldest, ARGV[3], ARGV[4])) or 0
  if dropped >= expired and total - records < tonumber(ARGV[2]) then return 0 end
  redis.call('ZREMRANGEBYRANK', KEYS[1], 0, 0)
  total = redis.call('DECRBY', KEYS[2], records)
end
return 1
