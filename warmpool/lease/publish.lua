-- Replaces all that one owner offers. Running it again changes nothing.
--
-- KEYS[1]  the owner's offers: a sorted set of "kind serial lease", in which all
--          scores are 0, so that one kind's leases lie together, oldest first
-- KEYS[2]  the owner's claimed leases: a hash of each to when its claim lapses
-- ARGV     the milliseconds for which all this lasts, 1 if the owner has
--          published before, and then the entries
--
-- Returns the entries whose claims have lapsed, or nil if Redis has lost the
-- record of which were claimed.
if ARGV[2] == '1' and redis.call('EXISTS', KEYS[2]) == 0 then
  return false
end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local claimed, fields = {}, redis.call('HGETALL', KEYS[2])
for i = 1, #fields, 2 do
  claimed[fields[i]] = fields[i + 1]
end

redis.call('DEL', KEYS[1], KEYS[2])
redis.call('HSET', KEYS[2], 'published', now)
local lapsed = {}
for i = 3, #ARGV do
  local entry = ARGV[i]
  if not claimed[entry] then
    redis.call('ZADD', KEYS[1], 0, entry)
  else
    redis.call('HSET', KEYS[2], entry, claimed[entry])
    if (tonumber(claimed[entry]) or 0) <= now then
      lapsed[#lapsed + 1] = entry
    end
  end
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
redis.call('PEXPIRE', KEYS[2], ARGV[1])
return lapsed
