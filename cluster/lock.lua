-- Takes, keeps or gives up a lock.
--
-- KEYS[1]  the lock
-- ARGV     the holder, and the milliseconds for which it holds on, or 0 to give it up
--
-- Returns 0 if another holds it, and otherwise 1.
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then
  return 0
end
if ARGV[2] == '0' then
  redis.call('DEL', KEYS[1])
else
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
end
return 1
