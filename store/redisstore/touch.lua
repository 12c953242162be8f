-- Moves the last use of stored keys forwards.
-- KEYS: the records, last use. ARGV: pairs of a key's id and a Unix time.
for i = 1, #ARGV, 2 do
  local id, at = ARGV[i], ARGV[i + 1]
  if redis.call('HEXISTS', KEYS[1], 'keys:' .. id) == 1
      and tonumber(at) > (tonumber(redis.call('HGET', KEYS[2], id)) or 0) then
    redis.call('HSET', KEYS[2], id, at)
  end
end
return 1
