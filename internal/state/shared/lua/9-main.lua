function operations.ping() tick() end

-- settle has nothing to do beyond the settlements that any request may carry.
function operations.settle() end

function operations.beat(holds)
  for _, id in ipairs(holds or none) do
    local hold = stored('holds', id)
    if hold then leaseHold(id, hold, 0) end
  end
  for name in pairs(bounds) do
    if name ~= 'sessions' then sweep(name) end
  end
  for _, name in ipairs(call('SMEMBERS', recordTables)) do sweep(name) end
  reply.id, reply.blocks = meta.deployment, digits(meta.revoked or 0)
end

-- restore merges in what a replica remembers. It can only make the store refuse more, and ignores the bounds.
function operations.restore(memory)
  local at = tick()
  if memory.id and memory.id < meta.deployment then note('deployment', memory.id) end
  for _, block in ipairs(memory.blocks or none) do
    local row, expires = stored(blocks, block.key), tonumber(block.expires)
    if not row or row.expires < expires then row = { owner = block.owner, value = block.value, expires = expires } end
    put(blocks, block.key, row)
    note('revoked', at)
  end
  for _, kept in ipairs(memory.histories or none) do
    if kept.expires > now then
      local key = keyOf(kept.agent, kept.session)
      local history = live('histories', key) or blankHistory(kept.agent)
      if extend(history, kept) then history.seen = at end
      history.before = nil
      history.actions = math.max(history.actions, kept.actions)
      history.denials = math.max(history.denials, kept.denials)
      history.counts, history.expires = at, math.max(history.expires, kept.expires)
      put('histories', key, history)
    end
  end
  for _, hold in ipairs(memory.holds or none) do
    markWrite(hold.id, { owner = hold.agent, write = hold.write and keyOf(hold.agent, hold.write) }, now)
    if hold.rebinds then markRebinding(hold.rebinds, hold.agent, hold.id, nil, now + duplicateWindow) end
  end
  note('quiet', math.max(meta.quiet or 0, now + grace / 3))
end

if meta.format and meta.format ~= 1 then
  return redis.error_reply('ERR the keys under this prefix are in the format of a later release')
end
detectLoss()
local policy = info('memory', 'maxmemory_policy') or 'hidden'
if policy ~= 'noeviction' and info('memory', 'maxmemory') ~= '0' then
  note('quiet', now + grace) -- no replica can restore anything before this is put right
  return redis.error_reply('ERR maxmemory-policy is ' .. policy .. ', which would forget state: set it to noeviction')
end
if request.op == 'restore' then
  operations.restore(request.args)
elseif request.seen > 0 and request.seen < meta.lost then
  reply.lost = true
elseif request.op ~= 'hello' then
  for _, settlement in ipairs(request.settle or none) do
    settle(settlement.id, settlement.delivery)
    if settlement.unsent then takeBack(settlement.unsent) end
  end
  if (meta.quiet or 0) > now and request.op ~= 'beat' and request.op ~= 'settle' then
    reply.quiet = true
  else
    operations[request.op](request.args)
  end
end
reply.tick = digits(meta.tick)
return cjson.encode(reply)
