local function rememberedSession(id)
  local session = id and live('sessions', id)
  if session and session.version < meta.lost then
    session.accounts, session.version = '', meta.lost -- a rebinding may have been lost
  end
  return session
end

local function showSession(session)
  reply.session = session and {
    version = digits(session.version), user = session.user, creator = session.creator, accounts = session.accounts,
  }
end

-- rebinding returns the leases of the writes in flight that may rebind a session, and the last
-- tick at which one began or ended. After a lost one that is in the future: it may yet be carried out.
local function rebinding(id, agent)
  local row = live('rebinds', id) or { owner = agent, moved = 0, flights = {} }
  for hold, lease in pairs(row.flights) do
    if lease <= now then
      row.flights[hold], row.moved = nil, math.max(row.moved, lease + duplicateWindow)
    end
  end
  return row
end

local function markRebinding(id, agent, hold, lease, moved)
  local row = rebinding(id, agent)
  row.flights[hold], row.moved = lease, math.max(row.moved, moved)
  row.expires = math.max(row.expires or 0, math.max(row.moved, (lease or 0) + duplicateWindow) + lessonWindow)
  put('rebinds', id, row)
end

local function raced(lesson)
  if lesson.age >= lessonWindow or lesson.tick < meta.lost then return true end
  local row = rebinding(lesson.id, lesson.agent)
  for hold in pairs(row.flights) do
    if hold ~= lesson.hold then return true end
  end
  return row.moved > lesson.tick
end

function operations.learn(lesson)
  if lesson.deleted then
    drop('sessions', lesson.id)
    tick()
    return
  end
  local session = rememberedSession(lesson.id)
  if not session then
    if not room('sessions', lesson.agent, 1) then return end
    session = { owner = lesson.agent, user = '', creator = '', accounts = '' }
  end
  local user = lesson.user ~= '' and lesson.user or session.user
  local creator = session.creator ~= '' and session.creator or lesson.creator
  local accounts = raced(lesson) and session.accounts or lesson.accounts
  if not session.version or user ~= session.user or creator ~= session.creator or accounts ~= session.accounts then
    session.user, session.creator, session.accounts, session.version = user, creator, accounts, tick()
  end
  session.expires = now + sessionIdle
  put('sessions', lesson.id, session)
  showSession(session)
end
