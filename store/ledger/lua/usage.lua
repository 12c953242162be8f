-- Adds a holder's usage, once.
--
-- KEYS: the holder's last seq, then the hash of each increment's day.
-- ARGV: seq and the seconds for which it is remembered; then each increment's
--   field, amount, and the Unix time at which its day is dropped.
if tonumber(ARGV[1]) <= tonumber(redis.call('GET', KEYS[1]) or 0) then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])
for k = 2, #KEYS do
  local at = 3 * (k - 1)
  redis.call('HINCRBY', KEYS[k], ARGV[at], ARGV[at + 1])
  redis.call('EXPIREAT', KEYS[k], ARGV[at + 2])
end
return 1
