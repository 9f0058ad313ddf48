-- Every change takes a tick, which is a rising number, and each replica sends the latest tick that it has seen.
-- When the server starts, its ticks jump from 'resumed' to 'started'. A replica that has seen a tick
-- between the two has seen a change that the server no longer has.

local metaKey = prefix .. 'meta'
local meta = {}
do
  local flat, isText = call('HGETALL', metaKey), { run = true, deployment = true }
  for i = 1, #flat, 2 do meta[flat[i]] = isText[flat[i]] and flat[i + 1] or tonumber(flat[i + 1]) end
end

local function note(field, value)
  meta[field] = value
  call('HSET', metaKey, field, type(value) == 'number' and digits(value) or value)
end

local function tick()
  note('tick', math.max(meta.tick + 1, now))
  return meta.tick
end

local function info(section, field)
  local text = call('INFO', section)
  local _, last = string.find(text, '\n' .. field .. ':', 1, true)
  return last and string.match(text, '^[^\r]*', last + 1)
end

local function runID()
  return assert(info('server', 'run_id'), 'INFO gives no run_id, so a restart could not be noticed')
end

local function started(resumed)
  note('run', runID())
  note('resumed', resumed)
  note('tick', math.max(resumed, request.seen))
  note('started', tick())
end

-- lose closes the limits, drops what may be out of date, and gives the replicas time to restore the rest.
local function lose()
  note('lost', tick())
  note('sessions_lost', meta.lost)
  note('limits_lost', now)
  note('quiet', now + grace)
  for _, name in ipairs({ 'approvals', 'ids', 'pending', 'details' }) do clear(name) end
  for _, name in ipairs(call('SMEMBERS', recordTables)) do clear(name) end
  -- If only a table's rows were evicted, its counts would stay for good, and its expiries would block the sweep.
  for name in pairs(bounds) do
    if not call('HRANDFIELD', prefix .. name) then clear(name) end
  end
end

local function detectLoss()
  -- The server's settings can change at any time, so every call compares its count of evicted keys with the last one.
  local evicted = tonumber(info('stats', 'evicted_keys')) or 0
  local lost = meta.evicted and meta.evicted ~= evicted
  if not meta.format then
    note('format', 1)
    note('lost', 0)
    started(0)
  elseif request.op == 'hello' and runID() ~= meta.run then
    started(meta.tick)
    note('quiet', now + grace)
    lost = not request.args.durable -- the count starts again with the server
  elseif request.seen > meta.tick then
    started(meta.tick)
  end
  if meta.evicted ~= evicted then note('evicted', evicted) end
  if lost or request.seen > meta.resumed and request.seen < meta.started and meta.lost < meta.started then lose() end
  -- The time comes first, so that the older of two ids is the lesser.
  if not meta.deployment then note('deployment', digits(now) .. '-' .. string.sub(meta.run, 1, 16)) end
end
