# Reports, statistics tiles and the choices on settings pages. The phrases are model-written.

web-analytics-reports:
  heading: "Reports; Analytics"
  role: link
  entries:
    - {labels: "Realtime", asks: "who is on the site right now; live visitors; activity this very minute"}
    - {labels: "Traffic Sources; Acquisition", asks: "where do visitors come from; which sites refer people; search versus social"}
    - {labels: "Top Pages", asks: "most viewed content; which articles are popular; best-read URLs"}
    - {labels: "Locations; Geography", asks: "visitors by country; which cities my audience is in; a map of users"}
    - {labels: "Devices & Browsers", asks: "mobile versus desktop; how many use Safari; screen sizes"}
    - {labels: "Conversion Funnel", asks: "where do people drop out of checkout; step-by-step completion; losses between cart and purchase"}
    - {labels: "Retention; Cohorts", asks: "do users come back; share still active after a month; repeat visits by signup week"}
    - {labels: "Site Speed", asks: "how fast pages load; slowest URLs; core web vitals"}
    - {labels: "Site Search", asks: "what people type in our search box; queries with no results; terms looked up internally"}
    - {labels: "Demographics", asks: "age of my audience; men versus women; gender breakdown"}

shop-admin-tiles:
  heading: "Store overview; This month"
  role: link
  entries:
    - {labels: "Total Revenue; Gross sales", asks: "how much money came in; our takings; turnover so far"}
    - {labels: "Average Order Value", asks: "typical basket size; spend per purchase; mean revenue of one checkout"}
    - {labels: "Abandoned Carts", asks: "shoppers who left without paying; unfinished checkouts; baskets never bought"}
    - {labels: "Bestsellers; Top products", asks: "what sells most; our most popular items; rank goods by units sold"}
    - {labels: "Low Stock", asks: "what is about to run out; items to reorder; dwindling inventory"}
    - {labels: "Refunds", asks: "money we paid back; value of returned goods; reimbursed purchases"}
    - {labels: "New Customers", asks: "first-time buyers; how many people we acquired; shoppers who never ordered before"}
    - {labels: "Unfulfilled Orders", asks: "what still needs shipping; purchases waiting to be packed; the dispatch backlog"}
    - {labels: "Coupon Usage", asks: "how often promo codes were redeemed; discount performance; which voucher is popular"}
    - {labels: "Tax Collected", asks: "how much VAT we charged; what we owe the state on sales; levies by region"}

server-monitoring-panels:
  heading: "Infrastructure; Metrics"
  role: link
  entries:
    - {labels: "CPU Utilisation", asks: "how busy are the processors; load on the cores; is compute maxed out"}
    - {labels: "Memory Usage", asks: "are we running out of RAM; look for a leak; heap consumption"}
    - {labels: "Disk Space", asks: "how full is the drive; remaining storage; free gigabytes on the volume"}
    - {labels: "Network Throughput", asks: "bandwidth in and out; megabits transferred; traffic on the interface"}
    - {labels: "Latency p95; Response time", asks: "how slow are requests; milliseconds users wait; tail delay"}
    - {labels: "Error Rate", asks: "share of failing requests; are 500s spiking; how often calls go wrong"}
    - {labels: "Uptime; Availability", asks: "did we meet the SLA; how long without an outage; how many nines"}
    - {labels: "Queue Depth", asks: "jobs waiting to be processed; size of the backlog; are workers falling behind"}
    - {labels: "Cache Hit Ratio", asks: "how often we serve from Redis; misses versus lookups; is the memory layer effective"}
    - {labels: "Recent Deployments", asks: "what was released today; last rollout; when new code went live"}
    - {labels: "Cloud Spend", asks: "what the servers cost; this month's hosting bill; are we over budget"}

accounting-reports:
  heading: "Financial reports; Accounting"
  role: link
  entries:
    - {labels: "Profit and Loss; Income Statement", asks: "did we make money this year; revenue minus costs; net earnings"}
    - {labels: "Balance Sheet", asks: "assets and liabilities; what the company is worth on the books; equity at year end"}
    - {labels: "Cash Flow", asks: "money moving in and out; will we run short of funds; liquidity over the quarter"}
    - {labels: "Aged Receivables", asks: "which customers owe us; overdue invoices we sent; late payers"}
    - {labels: "Aged Payables", asks: "what we owe suppliers; bills we haven't settled; outstanding to vendors"}
    - {labels: "Payroll Summary", asks: "total wages; what staff were paid; salary costs by employee"}
    - {labels: "Budget vs Actual", asks: "did we overspend against plan; variance from forecast; compare targets with reality"}
    - {labels: "Bank Reconciliation", asks: "match the books to the statement; uncleared transactions; why our account differs from the ledger"}
    - {labels: "VAT Return; Sales Tax", asks: "what we owe the revenue office; quarterly filing; input and output tax"}
    - {labels: "Depreciation Schedule", asks: "how equipment loses value; write-down of fixed assets; yearly wear charge on machinery"}

fitness-tiles:
  heading: "Today; Your health summary"
  role: button
  entries:
    - {labels: "Steps", asks: "how much did I walk; did I hit ten thousand; pedometer count"}
    - {labels: "Heart Rate", asks: "my pulse; beats per minute; resting bpm"}
    - {labels: "Sleep", asks: "how well I rested last night; time in REM; hours in bed"}
    - {labels: "Calories Burned", asks: "energy I used; kcal from exercise; how much did I work off"}
    - {labels: "Weight", asks: "am I getting lighter; kilos over time; my last scale reading"}
    - {labels: "Water; Hydration", asks: "did I drink enough; glasses so far; fluid intake"}
    - {labels: "Floors Climbed", asks: "how many stairs I took; flights gone up; storeys ascended"}
    - {labels: "Blood Oxygen", asks: "my SpO2; saturation level; oximeter reading"}
    - {labels: "Cycle Tracking", asks: "when is my period due; fertile window; menstrual log"}
    - {labels: "Stress", asks: "how tense I've been; am I relaxed today; my strain and calm levels"}

campaign-statistics:
  heading: "Campaign report; Email performance"
  role: link
  entries:
    - {labels: "Open Rate", asks: "how many people read it; share who viewed the email; did the subject line work"}
    - {labels: "Click-Through Rate", asks: "who followed a link; share tapping the button; traffic sent to the site"}
    - {labels: "Bounces", asks: "addresses that couldn't be reached; undeliverable mail; invalid recipients"}
    - {labels: "Unsubscribes", asks: "who opted out; people leaving the list; readers we lost"}
    - {labels: "Spam Complaints", asks: "who marked it as junk; abuse reports; flagged as unwanted"}
    - {labels: "New Subscribers", asks: "recent signups; who joined the list; audience gained"}
    - {labels: "Attributed Revenue", asks: "sales the newsletter generated; money it made; purchases after clicking"}
    - {labels: "A/B Test Results", asks: "which variant won; compare the two versions; outcome of the experiment"}
    - {labels: "Forwards", asks: "who passed it to a friend; times it was shared; word-of-mouth reach"}

hr-portal:
  heading: "Employee self-service; My workplace"
  role: link
  entries:
    - {labels: "Payslips", asks: "what I earned last month; see my salary deductions; download a wage statement"}
    - {labels: "Time Off; Leave", asks: "book a holiday; vacation days remaining; request next Friday away"}
    - {labels: "Timesheets", asks: "log my hours; record overtime; enter what I worked this week"}
    - {labels: "Expenses", asks: "get reimbursed for a taxi; submit receipts; claim back a client lunch"}
    - {labels: "Benefits", asks: "enrol in dental cover; company perks; my health plan"}
    - {labels: "Performance Reviews", asks: "my annual appraisal; manager's feedback; fill in a self-assessment"}
    - {labels: "Training; Learning", asks: "take a compliance course; develop new skills; mandatory modules"}
    - {labels: "Org Chart", asks: "who reports to whom; find her manager; team structure"}
    - {labels: "Internal Vacancies", asks: "move to another department; open roles for staff; apply for a different position here"}
    - {labels: "Employee Handbook", asks: "what's the dress code; workplace rules; company policies"}

notification-toggles:
  heading: "Notify me about; Notifications"
  role: checkbox
  entries:
    - {labels: "Mentions", asks: "tell me when someone tags me; alert if my handle is used; ping when I'm named in a post"}
    - {labels: "Direct messages", asks: "alert me to private chats; when someone writes to me one-to-one; stop pings for DMs"}
    - {labels: "New followers", asks: "when somebody subscribes to me; tell me about people adding my profile; know when my audience grows"}
    - {labels: "Replies to my posts", asks: "when someone comments on what I wrote; answers in my threads; responses to my updates"}
    - {labels: "Weekly digest", asks: "one summary every seven days; the Monday roundup; a periodic recap email"}
    - {labels: "Offers and promotions", asks: "stop the marketing; send me deals; no more sales emails"}
    - {labels: "Security alerts", asks: "warn me of suspicious logins; tell me if a new device gets in; notice of account break-ins"}
    - {labels: "Product updates", asks: "hear about new features; release announcements; tell me when the app improves"}
    - {labels: "Event reminders", asks: "nudge me before a meeting; heads-up for things on my calendar; don't let me forget appointments"}
    - {labels: "Price drops", asks: "when a saved item gets cheaper; tell me if my wishlist is reduced; watch for a lower cost on what I follow"}

privacy-toggles:
  heading: "Privacy; Data and visibility"
  role: checkbox
  entries:
    - {labels: "Private account", asks: "only approved people see my posts; hide my profile from strangers; lock my page to followers"}
    - {labels: "Show online status", asks: "don't reveal when I'm active; turn off the green dot; appear offline"}
    - {labels: "Read receipts", asks: "hide that I've seen a message; no blue ticks; let senders know I opened it"}
    - {labels: "Share my location", asks: "stop tracking where I am; let friends see me on the map; disable GPS access"}
    - {labels: "Personalised ads", asks: "no targeted advertising; stop tailoring commercials to me; make sponsored content relevant"}
    - {labels: "Send usage statistics", asks: "opt out of telemetry; help developers with diagnostics; don't upload analytics"}
    - {labels: "Save search history", asks: "don't remember what I look up; keep my past queries; stop logging my searches"}
    - {labels: "Sync contacts", asks: "upload my address book; find friends from my phone's list; keep my phonebook off your servers"}
    - {labels: "Allow photo tagging", asks: "stop people labelling me in pictures; let friends mark my face; no naming me in images"}
    - {labels: "Two-factor authentication", asks: "require a code at login; add a second step for safety; protect me beyond a password"}

accessibility-toggles:
  heading: "Accessibility; Display and interaction"
  role: checkbox
  entries:
    - {labels: "Larger text", asks: "the letters are too small; increase font size; bigger print"}
    - {labels: "High contrast", asks: "make things stand out from the background; pale grey is hard to see; stronger difference between light and dark"}
    - {labels: "Reduce motion", asks: "animations make me dizzy; stop things sliding about; turn off parallax"}
    - {labels: "Screen reader; Spoken content", asks: "read the page aloud; I'm blind; narrate what's displayed"}
    - {labels: "Closed captions", asks: "show subtitles; I can't hear the dialogue; text for speech in videos"}
    - {labels: "Colour filters", asks: "I confuse red and green; adjust for deuteranopia; colour-blind mode"}
    - {labels: "Mono audio", asks: "I hear in only one ear; same sound in both channels; merge left and right"}
    - {labels: "Sticky keys", asks: "press shortcuts one key at a time; I can't hold shift and a letter together; latch modifiers"}
    - {labels: "Voice control", asks: "operate it by speaking; hands-free commands; navigate by talking"}
    - {labels: "Haptic feedback", asks: "vibrate when I tap; feel a buzz on touch; stop the phone shaking as I type"}

phone-quick-settings:
  heading: "Quick settings; Control centre"
  role: button
  entries:
    - {labels: "Airplane mode; Flight mode", asks: "we're about to take off; switch off all radios; cut every connection for the plane"}
    - {labels: "Bluetooth", asks: "pair my earbuds; connect to the car stereo; link a wireless speaker"}
    - {labels: "Do not disturb", asks: "silence notifications; no interruptions in my meeting; mute calls overnight"}
    - {labels: "Battery saver; Low power mode", asks: "make the charge last; I'm at five percent; use less energy"}
    - {labels: "Personal hotspot", asks: "share my data with a laptop; tethering; let a friend use my connection"}
    - {labels: "Flashlight; Torch", asks: "I can't see in this cellar; turn on the LED; shine a light"}
    - {labels: "Auto-rotate", asks: "stop the screen flipping sideways; allow landscape; lock orientation"}
    - {labels: "Dark mode", asks: "use a black background; switch to the night theme; white pages are too glaring"}
    - {labels: "Screen recording", asks: "capture a video of what I do; film my display; make a clip of this app"}
    - {labels: "Cast; Screen mirroring", asks: "show this on the TV; send my display to the projector; beam it to the big screen"}
    - {labels: "NFC", asks: "enable tap to pay; contactless; read a tag by touching it"}

editor-preferences:
  heading: "Editor preferences; Options"
  role: checkbox
  entries:
    - {labels: "Auto save", asks: "never lose my edits; write changes to disk without asking; keep my work as I go"}
    - {labels: "Word wrap", asks: "long lines run off the screen; avoid horizontal scrolling; fold text at the window edge"}
    - {labels: "Show line numbers", asks: "count rows in the gutter; see which row I'm on; digits down the left margin"}
    - {labels: "Check spelling", asks: "underline typos; catch misspelt words; turn off the red squiggles"}
    - {labels: "Insert spaces for tabs", asks: "use soft indentation; no tab characters; indent with blanks"}
    - {labels: "Auto-close brackets", asks: "add the matching parenthesis; complete pairs as I type; stop inserting the closing brace"}
    - {labels: "Trim trailing whitespace", asks: "remove blanks at line ends; clean stray spaces on save; no invisible padding after text"}
    - {labels: "Show minimap", asks: "a zoomed-out overview at the side; hide the tiny code preview; thumbnail of the file"}
    - {labels: "Restore last session", asks: "reopen my tabs on launch; pick up where I left off; remember open files"}
    - {labels: "Install updates automatically", asks: "always run the newest version; upgrade in the background; stop it patching itself"}

repeat-schedule:
  heading: "Repeat; How often?"
  role: radio
  entries:
    - {labels: "Never; Does not repeat", asks: "just once; a one-off; no recurrence"}
    - {labels: "Hourly", asks: "every sixty minutes; twenty-four times a day; each time the clock strikes"}
    - {labels: "Daily", asks: "each morning, seven days a week; every 24 hours; once a day"}
    - {labels: "Weekdays", asks: "from Monday to Friday; only on working days; every day except Saturday and Sunday"}
    - {labels: "Weekends", asks: "on Saturdays and Sundays; only the two days off; skip Monday through Friday"}
    - {labels: "Weekly", asks: "every Tuesday; once in seven days; the same day each week"}
    - {labels: "Fortnightly; Every 2 weeks", asks: "every other week; each fourteen days; alternate Fridays"}
    - {labels: "Monthly", asks: "on the first of each month; twelve times a year; about every thirty days"}
    - {labels: "Quarterly", asks: "every three months; four times a year; once a season"}
    - {labels: "Yearly; Annually", asks: "on each anniversary; every twelve months; each birthday"}

export-formats:
  heading: "Export as; File format"
  role: radio
  entries:
    - {labels: "PDF document", asks: "a fixed layout for printing; something to open in Acrobat; pages that look the same everywhere"}
    - {labels: "CSV", asks: "comma-separated values; plain rows for import; a simple delimited table"}
    - {labels: "Excel workbook (.xlsx)", asks: "a spreadsheet with formulas; keep multiple sheets; cells with formatting"}
    - {labels: "Word document (.docx)", asks: "an editable letter; so a colleague can track changes; for a word processor"}
    - {labels: "PowerPoint (.pptx)", asks: "a slide deck; to present at the meeting; editable slides"}
    - {labels: "JSON", asks: "nested data for an API; key-value objects for my script; the format JavaScript parses natively"}
    - {labels: "PNG image", asks: "a lossless picture; a bitmap with transparency; like a screenshot"}
    - {labels: "SVG", asks: "vector graphics; a drawing that scales without blur; paths for an illustrator"}
    - {labels: "MP3 audio", asks: "sound only; something to listen to; a podcast file"}
    - {labels: "MP4 video", asks: "a movie clip; to upload to YouTube; moving pictures with sound"}
    - {labels: "EPUB", asks: "for my e-reader; an ebook; a reflowable novel"}

cancellation-reasons:
  heading: "Why are you leaving?; Tell us the reason"
  role: radio
  entries:
    - {labels: "Too expensive", asks: "I can't afford it; the price is more than it's worth; need to save money"}
    - {labels: "I don't use it enough", asks: "I hardly ever log in; it sits idle; haven't opened it in months"}
    - {labels: "Switching to another service", asks: "a competitor suits me better; we chose a rival; moving to a different provider"}
    - {labels: "Missing features", asks: "it can't do what I need; there's no calendar integration; lacks functionality"}
    - {labels: "Technical problems", asks: "it keeps crashing; too many bugs; constant errors"}
    - {labels: "Too hard to use", asks: "I find it confusing; never figured out the interface; steep learning curve"}
    - {labels: "Poor customer service", asks: "nobody answered my tickets; the agent was rude; support let me down"}
    - {labels: "Privacy concerns", asks: "I don't trust you with my data; too much tracking; worried about my information being sold"}
    - {labels: "Only needed it temporarily", asks: "my project has finished; it was for one event; the short job is done"}
    - {labels: "I have a duplicate account", asks: "I signed up twice; already subscribed under another email; paying for two by accident"}

report-content-reasons:
  heading: "Report this post; What's wrong with it?"
  role: radio
  entries:
    - {labels: "Spam", asks: "the same advert posted again and again; junk links; unsolicited bulk promotion"}
    - {labels: "Harassment or bullying", asks: "they keep insulting me; targeted abuse of a classmate; someone won't leave me alone"}
    - {labels: "False information", asks: "this is fake news; the claim is untrue; a misleading hoax"}
    - {labels: "Impersonation", asks: "this account pretends to be me; a fake profile of my friend; posing as someone else"}
    - {labels: "Copyright infringement", asks: "they stole my photo; a pirated film; my song used without permission"}
    - {labels: "Scam or fraud", asks: "trying to trick people out of money; a bogus investment; phishing for card details"}
    - {labels: "Graphic violence", asks: "bloody footage; shows someone being badly hurt; gore"}
    - {labels: "Shares private information", asks: "my home address was posted; doxxing; it reveals my phone number"}
    - {labels: "Hate speech", asks: "racist slurs; attacks a religion's followers; demeans an ethnic group"}
    - {labels: "Off topic", asks: "posted in the wrong forum; irrelevant to this thread; nothing to do with the group's subject"}

workspace-roles:
  heading: "Choose a role; Permissions"
  role: radio
  entries:
    - {labels: "Owner", asks: "hand over the whole workspace; ultimate control including deleting it; make her the top account holder"}
    - {labels: "Viewer; Read only", asks: "look but not touch; can see without changing or remarking; just let him read"}
    - {labels: "Commenter", asks: "can leave feedback but not edit; allow notes in the margin; suggestions only"}
    - {labels: "Editor", asks: "let her change the content; write access; can modify documents"}
    - {labels: "Billing manager", asks: "handles invoices only; can update the company card; for our accountant"}
    - {labels: "User administrator", asks: "can add and remove members; manages people's accounts; invites staff and resets their passwords"}
    - {labels: "Moderator", asks: "can hide abusive posts; polices the discussions; deals with flagged comments"}
    - {labels: "Developer", asks: "can create API keys; builds integrations; access to webhooks and the sandbox"}
    - {labels: "No access", asks: "shut him out entirely; revoke everything; shouldn't even see it"}
