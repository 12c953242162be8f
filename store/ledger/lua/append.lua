-- Adds audit batches, once each. A log is a sorted set whose scores are all
-- zero, so that its members sort as text: a key, a count of records, the data.
--
-- KEYS: the log, and its count of records.
-- ARGV: each batch's count of records and member.
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('DEL', KEYS[2]) end
for i = 1, #ARGV, 2 do
  if redis.call('ZADD', KEYS[1], 0, ARGV[i + 1]) == 1 then redis.call('INCRBY', KEYS[2], ARGV[i]) end
end
return 1
