"""Synthetic, entity-rich sentences for calibrating and verifying converted models."""

ENGLISH_TEXTS = (
    "Mira Torvik left Oslo on Monday.",
    "The World Health Organization opened an office in Nairobi last spring.",
    "Daniel Okafor, a lawyer from Lagos, has worked for Siemens in Munich since 2019.",
    "Shares of Toyota and Honda fell 3% in Tokyo, while Samsung Electronics rose in Seoul.",
    "Rain is expected across Portugal, Spain and the south of France.",
    "Professor Elena Petrova of the University of Toronto thanked her Brazilian colleagues.",
    "Nobody had told them that the last bus was already gone.",
    "Liverpool signed Marco Bellini from Juventus for $40 million, the BBC reported.",
    "We crossed the Danube at Budapest and reached Vienna before dark.",
    "Kim Min-jun told the National Assembly that Busan and Incheon need more nurses.",
    "Microsoft, Google and the European Commission will meet in Brussels on 4 March.",
    "Ask Sarah or Ahmed.",
    "After the talks in Geneva, Wang Lei flew home to Shanghai, and Maria Santos went on to "
    "New York, where the United Nations had asked her to speak about floods in Bangladesh.",
)
KOREAN_TEXTS = (
    "김민준은 월요일에 서울을 떠나 대전에 간다.",
    "삼성전자와 현대자동차는 지난해 베트남에 공장을 세웠다.",
    "부산대학교 박서연 교수는 3월 4일 국회에서 말했다.",
    "제주도와 강원도에는 내일 오후부터 비가 내리겠다.",
    "이지훈 씨는 2019년부터 독일 베를린에서 일하고 있다.",
    "마지막 버스는 이미 떠난 뒤였다.",
    "한국은행은 미국과 일본, 중국의 금리를 지켜보겠다고 밝혔다.",
    "최유진 기자가 인천공항에서 유엔 대표단을 만났다.",
)
CHINESE_TEXTS = (
    "王小明星期一从北京去了上海。",
    "清华大学的李文华教授在广州会见了法国代表团。",
    "华为公司去年在德国和巴西开设了研究中心。",
    "陳美玲昨天在臺北市政府參加會議。",
    "明天四川和云南有大雨。",
    "最后一班车已经开走了。",
    "张伟告诉新华社，联合国将在日内瓦举行会谈。",
    "林志強從高雄搭機前往東京，再轉往首爾。",
)
# The last text fills a whole window with any tokenizer.
CALIBRATION_TEXTS = (*ENGLISH_TEXTS, *KOREAN_TEXTS, *CHINESE_TEXTS, " ".join(ENGLISH_TEXTS))
